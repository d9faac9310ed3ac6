package bus

import (
	"context"
	"errors"
	"slices"
	"strings"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// A stream takes only a thousand consumers, and each program that is run is a campaign with six.

// SweepQueues deletes the queues of these roles that hold no work, for a coordinator that has stopped its actors:
// those of its own campaign, and those of any other that is not running.
func (b *Bus) SweepQueues(ctx context.Context, own *messages.Coordinator, roles []string) error {
	byCampaign := map[string][]string{}
	names := b.runs.ConsumerNames(ctx)
	for name := range names.Name() {
		if role, campaign, found := strings.Cut(name, "-"); found && slices.Contains(roles, role) {
			byCampaign[campaign] = append(byCampaign[campaign], name)
		}
	}
	err := names.Err()
	for campaign, queues := range byCampaign {
		lease := own
		if campaign != own.Campaign.Id {
			lease = &messages.Coordinator{
				Campaign: &messages.Campaign{Id: campaign}, Health: &messages.Health{},
				Process: own.Process, WorkFolder: own.Process.Id,
			}
		}
		err = errors.Join(err, b.sweep(ctx, lease, queues))
	}
	return outage.Mark(err)
}

// sweep holds the campaign's lease, so that no coordinator starts on queues that are about to go.
func (b *Bus) sweep(ctx context.Context, lease *messages.Coordinator, queues []string) error {
	campaign := lease.Campaign.Id
	idle, err := b.areIdle(ctx, campaign, queues)
	if !idle {
		return err
	}
	err = b.Claim(ctx, lease)
	if errors.Is(err, ErrBusy) {
		return nil
	}
	if err != nil {
		return err
	}
	return errors.Join(b.deleteIfIdle(ctx, campaign, queues), b.Resign(ctx, lease))
}

func (b *Bus) deleteIfIdle(ctx context.Context, campaign string, queues []string) error {
	idle, err := b.areIdle(ctx, campaign, queues)
	if !idle {
		return err
	}
	for _, name := range queues {
		if err := b.runs.DeleteConsumer(ctx, name); err != nil {
			return err
		}
	}
	return nil
}

// areIdle does not count runs that were asked for and never made: a scheduler that starts asks for its own.
func (b *Bus) areIdle(ctx context.Context, campaign string, queues []string) (bool, error) {
	requests := messages.Requested.In(campaign)
	for _, name := range queues {
		queue, err := b.runs.Consumer(ctx, name)
		if errors.Is(err, jetstream.ErrConsumerNotFound) {
			return false, nil // another coordinator is sweeping
		}
		if err != nil {
			return false, err
		}
		if info := queue.CachedInfo(); backlog(info) > 0 && !slices.Contains(info.Config.FilterSubjects, requests) {
			return false, nil
		}
	}
	last, err := b.runs.GetLastMsgForSubject(ctx, requests)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return true, nil
	}
	return err == nil && last.Header.Get(retryHeader) == "", err
}

// SweepSiblings deletes the other queues of this one's role on the journals, if they have not been read since some
// time. Nothing is lost with one, since a new queue on the journals gets all their events.
func (q *Queue) SweepSiblings(ctx context.Context, since time.Time) (err error) {
	queues := q.stream.ListConsumers(ctx)
	for info := range queues.Info() {
		used := info.Created
		if info.Delivered.Last != nil {
			used = *info.Delivered.Last
		}
		sibling := info.Name != q.name && strings.HasPrefix(info.Name, q.role+"-")
		if sibling && info.NumWaiting == 0 && used.Before(since) {
			err = errors.Join(err, q.stream.DeleteConsumer(ctx, info.Name))
		}
	}
	return outage.Mark(errors.Join(err, queues.Err()))
}
