package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/internal/outage"
)

// An Entry is an event with its place among those of all journals.
type Entry struct {
	Sequence uint64
	Subject  string
	*messages.Event
}

// LastSequence returns the place of the latest event of any journal.
func (b *Bus) LastSequence(ctx context.Context) (uint64, error) {
	info, err := b.journal.Info(ctx)
	if err != nil {
		return 0, outage.Mark(err)
	}
	return info.State.LastSeq, nil
}

// Entries hands over the events of all journals in order, from one place up to
// another. No event is ever deleted, so every place up to LastSequence has one.
// It waits for those that are yet to come, and through any outage.
func (b *Bus) Entries(ctx context.Context, first, last uint64, handle func(Entry) error) error {
	if first = max(first, 1); first > last {
		return nil
	}
	consumer, err := b.journal.OrderedConsumer(ctx, jetstream.OrderedConsumerConfig{
		DeliverPolicy: jetstream.DeliverByStartSequencePolicy, OptStartSeq: first, InactiveThreshold: time.Minute,
	})
	if err != nil {
		return outage.Mark(err)
	}
	stream, err := consumer.Messages(jetstream.PullMaxBytes(2*MaxPayload), jetstream.PullExpiry(10*time.Second))
	if err != nil {
		return outage.Mark(err)
	}
	defer stream.Stop()
	for entry := (Entry{}); entry.Sequence < last; {
		message, err := stream.Next(jetstream.NextContext(ctx))
		if err != nil {
			return errors.Join(ctx.Err(), outage.Mark(err))
		}
		if entry, err = entryOf(message); err != nil {
			return err
		}
		// The server starts at the stream's end if it is asked for a place beyond that.
		if entry.Sequence >= first {
			if err := handle(entry); err != nil {
				return err
			}
		}
	}
	return nil
}

func entryOf(message jetstream.Msg) (Entry, error) {
	meta, err := message.Metadata()
	if err != nil {
		return Entry{}, err
	}
	entry := Entry{meta.Sequence.Stream, message.Subject(), &messages.Event{}}
	if err := proto.Unmarshal(message.Data(), entry.Event); err != nil {
		return entry, fmt.Errorf("event %d, on %s, is damaged: %w", entry.Sequence, entry.Subject, err)
	}
	return entry, nil
}
