package bus

import (
	"context"
	"errors"
	"slices"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// NATS cuts a journal's file short where it is damaged, and goes on with the rest. No event is ever deleted, so
// a place that holds none has lost it. That the last places are gone is seen from a Mark that is kept elsewhere.

// A Mark says how far the journals have come.
type Mark struct {
	Last     uint64 // the place of the last event
	Verdicts uint64 // how many there are, since nothing can make one again
}

// A Loss is what the journals lack.
type Loss struct {
	Missing  uint64 // events, counting those whose loss was accepted
	Events   uint64 // whose loss was not
	Verdicts uint64 // among those, if there was a Mark
}

// Mark returns the journals' present one.
func (b *Bus) Mark(ctx context.Context) (Mark, error) {
	mark, _, err := b.markAndGaps(ctx)
	return mark, err
}

// markAndGaps also counts the places up to the mark that hold no event.
func (b *Bus) markAndGaps(ctx context.Context) (_ Mark, gaps uint64, _ error) {
	verdicts := messages.TriageJournal.In(messages.EveryCampaign)
	info, err := b.journal.Info(ctx, jetstream.WithSubjectFilter(verdicts))
	if err != nil {
		return Mark{}, 0, outage.Mark(err)
	}
	return Mark{info.State.LastSeq, info.State.Subjects[verdicts]}, info.State.LastSeq - info.State.Msgs, nil
}

// Loss compares the journals with an earlier mark, which may be the zero one.
func (b *Bus) Loss(ctx context.Context, earlier Mark) (Loss, error) {
	now, gaps, err := b.markAndGaps(ctx)
	if err != nil {
		return Loss{}, err
	}
	var event messages.Event
	if _, err := readLast(ctx, b.journal, messages.LossJournal.In(messages.EveryCampaign), &event); err != nil {
		return Loss{}, err
	}
	accepted := event.GetLossAccepted()
	cut := excess(earlier.Last, now.Last)
	return Loss{
		Missing:  gaps + cut,
		Events:   excess(gaps, accepted.GetMissing()) + cut,
		Verdicts: excess(earlier.Verdicts, now.Verdicts),
	}, nil
}

func excess(a, b uint64) uint64 { return a - min(a, b) }

// lossEvent accepts the gaps that the journals have now.
func (b *Bus) lossEvent(ctx context.Context, what string) (*messages.Event, error) {
	_, gaps, err := b.markAndGaps(ctx)
	accepted := &messages.LossAccepted{Missing: gaps, What: what}
	return &messages.Event{Change: &messages.Event_LossAccepted{LossAccepted: accepted}}, err
}

// AcceptLoss journals that a person goes on without something.
func (b *Bus) AcceptLoss(ctx context.Context, what string) error {
	event, err := b.lossEvent(ctx, what)
	if err != nil {
		return err
	}
	return b.Record(ctx, messages.EveryCampaign, messages.LossJournal, event)
}

// RescueSnapshots keeps what a snapshot holds of a journal's lost end. The snapshot ends at a place that is gone,
// after which nobody could append, so it gets a new last event. This must come before any other append.
func (b *Bus) RescueSnapshots(ctx context.Context, what string) error {
	snapshots, err := b.snapshots.List(ctx)
	if err != nil && !errors.Is(err, jetstream.ErrNoObjectsFound) {
		return outage.Mark(err)
	}
	for _, snapshot := range snapshots {
		if err := b.rescueSnapshot(ctx, snapshot.Name, what); err != nil {
			return err
		}
	}
	return nil
}

func (b *Bus) rescueSnapshot(ctx context.Context, subject, what string) error {
	sequence, events, err := b.readSnapshot(ctx, subject)
	if err != nil {
		return outage.Mark(b.snapshots.Delete(ctx, subject)) // it is damaged too
	}
	last, err := readLast(ctx, b.journal, subject, &messages.Event{})
	if err != nil || last >= sequence {
		return err
	}
	event, err := b.lossEvent(ctx, what)
	if err != nil {
		return err
	}
	sequence, err = b.appendTo(ctx, subject, event)
	if err != nil {
		return err
	}
	return b.writeSnapshot(ctx, subject, sequence, events)
}

// JournalledCampaigns returns the id of every campaign that has an event, whether or not its start is left.
func (b *Bus) JournalledCampaigns(ctx context.Context) (ids []string, err error) {
	listed, err := subjects(ctx, b.journal, messages.AnyJournal.In(messages.AnyCampaign))
	for _, subject := range listed {
		if id, _ := messages.SplitSubject(subject); id != messages.EveryCampaign {
			ids = append(ids, id)
		}
	}
	return slices.Compact(ids), err
}
