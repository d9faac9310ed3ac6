package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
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

const (
	// pageSize is how many events are asked for at once, to spare a distant reader the round trips.
	pageSize = 64
	// followEvery is how often a reader that has seen all asks for more.
	followEvery = 100 * time.Millisecond
)

// Entries hands over the events of all journals in order, from one place up to another. It waits for those that
// are yet to come, and through any outage. It creates no consumer, and so needs only the right to read.
func (b *Bus) Entries(ctx context.Context, first, last uint64, handle func(Entry) error) error {
	for next := max(first, 1); next <= last; {
		page, err := b.page(ctx, next, last)
		if err != nil && !outage.Is(err) {
			return err
		}
		for _, entry := range page {
			if entry.Event == nil {
				continue
			}
			if err := handle(entry); err != nil {
				return err
			}
		}
		next += uint64(len(page))
		if len(page) == 0 {
			select {
			case <-ctx.Done():
				return ctx.Err()
			case <-time.After(followEvery):
			}
		}
	}
	return nil
}

// page returns an entry for each of the next places that exist. One whose event is lost has none.
func (b *Bus) page(ctx context.Context, first, last uint64) ([]Entry, error) {
	end, err := b.LastSequence(ctx)
	if err != nil || end < first {
		return nil, err
	}
	page := make([]Entry, min(min(end, last)-first+1, pageSize))
	var readers errgroup.Group
	for i := range page {
		readers.Go(func() (err error) {
			page[i], err = b.entry(ctx, first+uint64(i))
			return err
		})
	}
	if err := readers.Wait(); err != nil {
		return nil, err
	}
	return page, nil
}

func (b *Bus) entry(ctx context.Context, sequence uint64) (Entry, error) {
	message, err := b.journal.GetMsg(ctx, sequence)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return Entry{}, nil
	}
	if err != nil {
		return Entry{}, outage.Mark(err)
	}
	entry := Entry{sequence, message.Subject, &messages.Event{}}
	if err := proto.Unmarshal(message.Data, entry.Event); err != nil {
		return entry, fmt.Errorf("event %d, on %s, is damaged: %w", entry.Sequence, entry.Subject, err)
	}
	return entry, nil
}
