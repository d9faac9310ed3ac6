package bus

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/internal/outage"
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
		event := &messages.Event{}
		if err = outage.Mark(err); err == nil {
			err = proto.Unmarshal(message.Data, event)
		}
		if err != nil {
			return fmt.Errorf("cannot read %s: %w", j.subject, err)
		}
		j.last = message.Sequence
		j.apply(event)
	}
}

// Append stores events, and applies each once it is stored. So the state never
// holds what a restart would not find. After an outage it is not known whether
// the event was stored, and if it was, the next Append is overtaken by it.
func (j *Journal) Append(ctx context.Context, events ...*messages.Event) error {
	for _, event := range events {
		sequence, err := j.bus.appendTo(ctx, j.subject, event, jetstream.WithExpectLastSequencePerSubject(j.last))
		if err != nil {
			return err
		}
		j.last = sequence
		j.apply(event)
	}
	return nil
}

// Record appends to a journal whose events do not depend on each other, and which so has any number of writers.
func (b *Bus) Record(ctx context.Context, campaign string, topic messages.Topic, event *messages.Event) error {
	_, err := b.appendTo(ctx, topic.In(campaign), event)
	return err
}

func (b *Bus) appendTo(ctx context.Context, subject string, event *messages.Event, options ...jetstream.PublishOpt) (sequence uint64, err error) {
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
	api, ok := errors.AsType[*jetstream.APIError](err)
	return ok && (api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequence || api.ErrorCode == jetstream.JSErrCodeStreamWrongLastSequenceConstant)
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
		var event messages.Event
		if id, _ := messages.SplitSubject(subject); proto.Unmarshal(first.Data, &event) != nil || event.GetCampaignStarted().GetId() != id {
			return nil, fmt.Errorf("%s does not begin with its campaign", subject)
		}
		bySequence[first.Sequence] = event.GetCampaignStarted()
	}
	var campaigns []*messages.Campaign
	for _, sequence := range slices.Sorted(maps.Keys(bySequence)) {
		campaigns = append(campaigns, bySequence[sequence])
	}
	return campaigns, nil
}
