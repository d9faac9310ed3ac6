package bus

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// ErrOvertaken says that another writer has appended to a journal.
var ErrOvertaken = errors.New("another coordinator is writing this campaign's journal")

// A Journal is a place in one permanent log, and the fold that has seen all
// before it. Many may follow one log. Only one that has seen it all can append.
type Journal struct {
	bus     *Bus
	subject string
	apply   func(*messages.Event)
	last    uint64
	dirty   bool // what it has appended may not be on the disk yet
}

// Journal returns a Journal at the start of a log.
func (b *Bus) Journal(campaign string, topic messages.Topic, apply func(*messages.Event)) *Journal {
	return &Journal{bus: b, subject: topic.In(campaign), apply: apply}
}

// CatchUp applies the events that the fold has not seen.
func (j *Journal) CatchUp(ctx context.Context) error {
	for {
		message, err := j.bus.journal.GetMsg(ctx, j.last+1, jetstream.WithGetMsgSubject(j.subject))
		if errors.Is(err, jetstream.ErrMsgNotFound) {
			return nil
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", j.subject, outage.Mark(err))
		}
		event := &messages.Event{}
		if err := proto.Unmarshal(message.Data, event); err != nil {
			return fmt.Errorf("cannot read %s: %w", j.subject, err)
		}
		j.last = message.Sequence
		j.apply(event)
	}
}

// Append stores events, and applies each once it is stored. So the state never
// holds what a restart would not find. When it returns, they are on the disk. After an outage
// it is not known whether an event was stored, and if it was, the next Append may be overtaken by it.
func (j *Journal) Append(ctx context.Context, events ...*messages.Event) error {
	if err := j.Write(ctx, events...); err != nil {
		return err
	}
	return j.Sync(ctx)
}

// Write is Append, less the wait for the disk. Sync has to follow before anything is answered.
func (j *Journal) Write(ctx context.Context, events ...*messages.Event) error {
	for _, event := range events {
		sequence, err := j.bus.store(ctx, j.subject, event, jetstream.WithExpectLastSequencePerSubject(j.last))
		if err != nil {
			return err
		}
		j.last = sequence
		j.dirty = true
		j.apply(event)
	}
	return nil
}

// Sync returns once all that was written is on the disk.
func (j *Journal) Sync(ctx context.Context) error {
	if !j.dirty {
		return nil
	}
	err := j.bus.Sync(ctx, j.last)
	j.dirty = err != nil
	return err
}

// Record appends to a journal whose events do not depend on each other, and which so has any number of writers.
func (b *Bus) Record(ctx context.Context, campaign string, topic messages.Topic, event *messages.Event) error {
	_, err := b.appendTo(ctx, topic.In(campaign), event)
	return err
}

func (b *Bus) appendTo(
	ctx context.Context, subject string, event *messages.Event, options ...jetstream.PublishOpt,
) (sequence uint64, err error) {
	sequence, err = b.store(ctx, subject, event, options...)
	if err != nil {
		return 0, err
	}
	return sequence, b.Sync(ctx, sequence)
}

// RefuseAppends makes them fail with an error, but for minimised findings, which only save work.
// It must come before any other use of the Bus.
func (b *Bus) RefuseAppends(err error) { b.readOnly = err }

// store is appendTo without the wait for the disk.
func (b *Bus) store(
	ctx context.Context, subject string, event *messages.Event, options ...jetstream.PublishOpt,
) (sequence uint64, err error) {
	if _, topic := messages.SplitSubject(subject); b.readOnly != nil && topic != messages.MinimiserJournal {
		return 0, b.readOnly
	}
	event.Time = timestamppb.Now()
	data, err := proto.Marshal(event)
	if err != nil {
		return 0, err
	}
	ack, err := b.js.Publish(ctx, subject, data, options...)
	if isWrongSequence(err) {
		err = ErrOvertaken
	}
	if err != nil {
		return 0, fmt.Errorf("cannot append to %s: %w", subject, outage.Mark(err))
	}
	return ack.Sequence, nil
}

// A cluster has a code of its own for an append that meets one which it still replicates.
func isWrongSequence(err error) bool {
	return hasCode(err, jetstream.JSErrCodeStreamWrongLastSequence, jetstream.JSErrCodeStreamWrongLastSequenceConstant)
}

// Campaigns returns every campaign that has started, the oldest first.
func (b *Bus) Campaigns(ctx context.Context) ([]*messages.Campaign, error) {
	listed, err := subjects(ctx, b.journal, messages.SchedulerJournal.In(messages.AnyCampaign))
	if err != nil {
		return nil, err
	}
	bySequence := map[uint64]*messages.Campaign{}
	for _, subject := range listed {
		first, err := b.journal.GetMsg(ctx, 1, jetstream.WithGetMsgSubject(subject))
		if err != nil {
			return nil, outage.Mark(err)
		}
		campaign, err := b.startOf(ctx, first)
		if err != nil {
			return nil, err
		}
		if campaign != nil {
			bySequence[first.Sequence] = campaign
		}
	}
	var campaigns []*messages.Campaign
	for _, sequence := range slices.Sorted(maps.Keys(bySequence)) {
		campaigns = append(campaigns, bySequence[sequence])
	}
	return campaigns, nil
}

// startOf returns the campaign of a scheduler's journal, which is its first event unless that was lost. It may
// then be in the snapshot, or come again where the campaign was resumed. If it does neither, it is nil.
func (b *Bus) startOf(ctx context.Context, first *jetstream.RawStreamMsg) (*messages.Campaign, error) {
	var event messages.Event
	if err := proto.Unmarshal(first.Data, &event); err != nil {
		return nil, fmt.Errorf("cannot read %s: %w", first.Subject, err)
	}
	campaign := event.GetCampaignStarted()
	if campaign != nil {
		return campaign, nil
	}
	id, topic := messages.SplitSubject(first.Subject)
	keepFirst := func(e *messages.Event) { campaign = cmp.Or(campaign, e.GetCampaignStarted()) }
	err := b.Journal(id, topic, keepFirst).Restore(ctx)
	return campaign, err
}
