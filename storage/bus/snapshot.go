package bus

import (
	"context"
	"errors"
	"strconv"
	"sync"

	"github.com/klauspost/compress/s2"
	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// A snapshot is only a short cut, so one that is missing, damaged or being
// replaced is passed over, and the journal is read from its start.

const sequenceKey = "sequence"

// Restore is CatchUp by way of the journal's snapshot. Its fold sees events that
// come to the same state as the journal's own, and not always the same events.
func (j *Journal) Restore(ctx context.Context) error {
	if j.last == 0 {
		j.applySnapshot(ctx)
	}
	return j.CatchUp(ctx)
}

func (j *Journal) applySnapshot(ctx context.Context) {
	sequence, events, err := j.bus.readSnapshot(ctx, j.subject)
	if err != nil {
		return
	}
	for _, event := range events {
		j.apply(event)
	}
	j.last = sequence
}

// A Prefix is a journal up to some place, read once for all the folds of a process.
// They share its events, and so none may change what another reads.
type Prefix struct {
	mutex  sync.Mutex
	reader *Journal
	events []*messages.Event
	read   bool
}

// Prefix returns one that is read when it is first needed.
func (b *Bus) Prefix(campaign string, topic messages.Topic) *Prefix {
	p := &Prefix{}
	p.reader = b.Journal(campaign, topic, func(event *messages.Event) { p.events = append(p.events, event) })
	return p
}

// Restore returns a Journal whose fold has seen the prefix, and all that has come since.
func (p *Prefix) Restore(ctx context.Context, apply func(*messages.Event)) (*Journal, error) {
	if err := p.load(ctx); err != nil {
		return nil, err
	}
	for _, event := range p.events {
		apply(event)
	}
	j := *p.reader
	j.apply = apply
	return &j, j.CatchUp(ctx)
}

func (p *Prefix) load(ctx context.Context) (err error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	if !p.read {
		err = p.reader.Restore(ctx)
		p.read = err == nil
	}
	return err
}

func (b *Bus) readSnapshot(ctx context.Context, subject string) (sequence uint64, _ []*messages.Event, err error) {
	packed, info, err := b.download(ctx, b.snapshots, subject)
	if err != nil {
		return 0, nil, err
	}
	data, err := s2.Decode(nil, packed)
	if err != nil {
		return 0, nil, err
	}
	var snapshot messages.Snapshot
	if err := proto.Unmarshal(data, &snapshot); err != nil {
		return 0, nil, err
	}
	sequence, err = strconv.ParseUint(info.Metadata[sequenceKey], 10, 64)
	events, damage := unpack(&snapshot)
	return sequence, events, errors.Join(err, damage)
}

// SinceSnapshot counts the events of a journal that its snapshot lacks.
func (b *Bus) SinceSnapshot(ctx context.Context, campaign string, topic messages.Topic) (uint64, error) {
	var sequence uint64
	info, err := b.snapshots.GetInfo(ctx, topic.In(campaign))
	if err == nil {
		sequence, _ = strconv.ParseUint(info.Metadata[sequenceKey], 10, 64)
	} else if !errors.Is(err, jetstream.ErrObjectNotFound) {
		return 0, outage.Mark(err)
	}
	// Only a consumer is told how many messages of a subject come after a place.
	consumer, err := b.journal.CreateConsumer(ctx, jetstream.ConsumerConfig{
		FilterSubject: topic.In(campaign), DeliverPolicy: jetstream.DeliverByStartSequencePolicy,
		OptStartSeq: sequence + 1, MemoryStorage: true, Replicas: 1,
	})
	if err != nil {
		return 0, outage.Mark(err)
	}
	return consumer.CachedInfo().NumPending, nil
}

// Snapshot replaces a journal's snapshot. Compact is given the old one's events
// and those since, and returns any that fold to the same state.
func (b *Bus) Snapshot(
	ctx context.Context, campaign string, topic messages.Topic, compact func([]*messages.Event) []*messages.Event,
) error {
	var events []*messages.Event
	journal := b.Journal(campaign, topic, func(event *messages.Event) { events = append(events, event) })
	if err := journal.Restore(ctx); err != nil {
		return err
	}
	// A power cut must not leave the snapshot with events that the journal lacks.
	if err := b.Sync(ctx, journal.last); err != nil {
		return err
	}
	return b.writeSnapshot(ctx, journal.subject, journal.last, compact(events))
}

func (b *Bus) writeSnapshot(ctx context.Context, subject string, sequence uint64, events []*messages.Event) error {
	data, err := proto.Marshal(pack(events))
	if err != nil {
		return err
	}
	metadata := map[string]string{sequenceKey: strconv.FormatUint(sequence, 10)}
	return upload(ctx, b.snapshots, jetstream.ObjectMeta{Name: subject, Metadata: metadata}, s2.Encode(nil, data))
}
