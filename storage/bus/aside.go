package bus

import (
	"context"
	"errors"
	"fmt"
	"strconv"
	"strings"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// retryHeader marks a message that a person has asked for again.
const retryHeader = "Fsrace-Retry"

// ErrNoRetry says why a message that was set aside cannot be published again.
var ErrNoRetry = errors.New("it cannot be tried again")

// SetAside keeps the message with the reason why it cannot be handled. It is then safe to acknowledge.
func (d Delivery) SetAside(ctx context.Context, reason error) (*messages.SetAside, error) {
	aside := &messages.SetAside{
		Queue: d.queue.role, Subject: d.message.Subject(),
		Error: strings.ToValidUTF8(fmt.Sprintf("%.2000s", reason), "?"),
	}
	aside.RunId, _ = strconv.ParseUint(d.message.Headers().Get(runHeader), 10, 64)
	if data := d.message.Data(); len(data) <= MaxPayload/2 {
		aside.Message = data
	}
	// This queue is read on workers too, which cannot write to a journal.
	if _, topic := messages.SplitSubject(aside.Subject); topic == messages.Requested {
		return aside, d.reportAside(ctx, aside)
	}
	return aside, d.JournalAside(ctx, aside)
}

func (d Delivery) reportAside(ctx context.Context, aside *messages.SetAside) error {
	data, err := proto.Marshal(aside)
	if err != nil {
		return err
	}
	_, err = d.queue.bus.js.Publish(ctx, messages.Failed.In(d.Campaign()), data, jetstream.WithMsgID(d.ID()))
	return outage.Mark(err)
}

// JournalAside journals what was set aside, once for this message however often it is delivered.
func (d Delivery) JournalAside(ctx context.Context, aside *messages.SetAside) error {
	event := &messages.Event{Change: &messages.Event_SetAside{SetAside: aside}}
	_, err := d.queue.bus.appendTo(ctx, messages.AsideJournal.In(d.Campaign()), event, jetstream.WithMsgID(d.ID()))
	return err
}

// Retry publishes a message that a campaign has set aside again. The campaign's queues must be open.
func (b *Bus) Retry(ctx context.Context, campaign string, aside *messages.SetAside) error {
	// A worker may have chosen the subject, and must not reach a journal in this way.
	_, topic := messages.SplitSubject(aside.Subject)
	if !strings.HasPrefix(string(topic), "run.") {
		return fmt.Errorf("%w, since it is an event of a journal: `fsrace rebuild` projects those anew", ErrNoRetry)
	}
	if len(aside.Message) == 0 {
		return fmt.Errorf("%w, since it was empty or too large to keep", ErrNoRetry)
	}
	if topic == messages.Finished {
		return b.redo(ctx, campaign, aside.Message)
	}
	return b.republish(ctx, topic.In(campaign), aside.RunId, aside.Message)
}

func (b *Bus) republish(ctx context.Context, subject string, run uint64, data []byte) error {
	_, err := b.js.PublishMsg(ctx, &nats.Msg{Subject: subject, Data: data, Header: nats.Header{
		runHeader: {strconv.FormatUint(run, 10)}, retryHeader: {"true"},
	}})
	return outage.Mark(err)
}
