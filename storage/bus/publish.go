package bus

import (
	"cmp"
	"context"
	"fmt"
	"strconv"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// runHeader lets a message that does not even decode be set aside under its run.
const runHeader = "Fsrace-Run"

// A RunEvent is one event of a run.
type RunEvent struct {
	Run   uint64
	Event proto.Message
}

// Publish stores one event of a run, and reports whether it was the first of its
// topic for that run. Later ones are dropped: the first attempt wins.
func (b *Bus) Publish(
	ctx context.Context, campaign string, topic messages.Topic, run uint64, event proto.Message,
) (first bool, err error) {
	firsts, err := b.PublishAll(ctx, campaign, topic, []RunEvent{{run, event}})
	return firsts[0], err
}

// PublishAll is Publish for several runs, with one wait for all the answers. After
// an error any of them may be stored.
func (b *Bus) PublishAll(
	ctx context.Context, campaign string, topic messages.Topic, events []RunEvent,
) (first []bool, err error) {
	first = make([]bool, len(events))
	answers, err := b.sendAll(campaign, topic, events)
	for i, answer := range answers {
		select {
		case ack := <-answer.Ok():
			first[i] = !ack.Duplicate
		case refusal := <-answer.Err():
			err = cmp.Or(err, refusal)
		case <-ctx.Done():
			err = cmp.Or(err, ctx.Err())
		}
	}
	if err != nil {
		return first, fmt.Errorf("cannot publish to %s: %w", topic.In(campaign), outage.Mark(err))
	}
	return first, nil
}

// sendAll stops at the first error, and returns the answers to come for the events before it.
func (b *Bus) sendAll(campaign string, topic messages.Topic, events []RunEvent) ([]jetstream.PubAckFuture, error) {
	var answers []jetstream.PubAckFuture
	for _, event := range events {
		answer, err := b.send(campaign, topic, event)
		if err != nil {
			return answers, err
		}
		answers = append(answers, answer)
	}
	return answers, nil
}

func (b *Bus) send(campaign string, topic messages.Topic, event RunEvent) (jetstream.PubAckFuture, error) {
	data, err := proto.Marshal(event.Event)
	if err != nil {
		return nil, err
	}
	run := strconv.FormatUint(event.Run, 10)
	message := nats.NewMsg(topic.In(campaign))
	message.Data = data
	message.Header.Set(runHeader, run)
	// A trace may be checked again any number of times.
	if topic != messages.Rechecked {
		message.Header.Set(jetstream.MsgIDHeader, message.Subject+"."+run)
	}
	return b.js.PublishMsgAsync(message)
}
