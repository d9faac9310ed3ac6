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
	"github.com/fsrace/fsrace/storage/internal/outage"
)

// runHeader lets a message that does not even decode be set aside under its run.
const runHeader = "Fsrace-Run"

// A Letter is one event of a run.
type Letter struct {
	Run   uint64
	Event proto.Message
}

// Publish stores one event of a run, and reports whether it was the first of its
// topic for that run. Later ones are dropped: the first attempt wins.
func (b *Bus) Publish(ctx context.Context, campaign string, topic messages.Topic, run uint64, event proto.Message) (first bool, err error) {
	firsts, err := b.PublishAll(ctx, campaign, topic, []Letter{{run, event}})
	return firsts[0], err
}

// PublishAll is Publish for several runs, with one wait for all the answers. After
// an error any of them may be stored.
func (b *Bus) PublishAll(ctx context.Context, campaign string, topic messages.Topic, letters []Letter) (first []bool, err error) {
	first = make([]bool, len(letters))
	var answers []jetstream.PubAckFuture
	for i := 0; err == nil && i < len(letters); i++ {
		var answer jetstream.PubAckFuture
		if answer, err = b.send(campaign, topic, letters[i]); err == nil {
			answers = append(answers, answer)
		}
	}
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

func (b *Bus) send(campaign string, topic messages.Topic, letter Letter) (_ jetstream.PubAckFuture, err error) {
	message, run := nats.NewMsg(topic.In(campaign)), strconv.FormatUint(letter.Run, 10)
	if message.Data, err = proto.Marshal(letter.Event); err != nil {
		return nil, err
	}
	message.Header.Set(runHeader, run)
	// A trace may be checked again any number of times.
	if topic != messages.Rechecked {
		message.Header.Set(jetstream.MsgIDHeader, message.Subject+"."+run)
	}
	return b.js.PublishMsgAsync(message)
}
