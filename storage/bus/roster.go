package bus

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/nats-io/nats.go/jetstream"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// EntryLife is how long an entry of the roster lasts unless it is renewed.
const EntryLife = 10 * time.Second

// A coordinator's entry is under its campaign, and a worker's under its own id.
const (
	coordinatorEntry messages.Topic = "roster.coordinator"
	workerEntry      messages.Topic = "roster.worker"
	anyEntry         messages.Topic = "roster.*"
)

// ErrBusy says that a campaign has another coordinator.
var ErrBusy = errors.New("this campaign is already running")

// Claim takes or renews a campaign's lease, by writing its coordinator's entry.
// The caller holds the lock of the work folder that it names, so an earlier
// holder from that folder is dead.
func (b *Bus) Claim(ctx context.Context, entry *messages.Coordinator) error {
	subject := coordinatorEntry.In(entry.Campaign.Id)
	for {
		var holder messages.Coordinator
		sequence, err := readLast(ctx, b.roster, subject, &holder)
		if err != nil {
			return err
		}
		if sequence != 0 && holder.WorkFolder != entry.WorkFolder {
			return fmt.Errorf("%w, as %s: stop that one, or add this host with `fsrace worker`",
				ErrBusy, holder.Process.Name())
		}
		err = b.writeEntry(ctx, subject, entry, jetstream.WithExpectLastSequencePerSubject(sequence))
		if !isWrongSequence(err) {
			return err
		}
		time.Sleep(10 * time.Millisecond)
	}
}

// Resign gives up a campaign's lease, if the entry's process holds it.
func (b *Bus) Resign(ctx context.Context, entry *messages.Coordinator) error {
	var holder messages.Coordinator
	sequence, err := readLast(ctx, b.roster, coordinatorEntry.In(entry.Campaign.Id), &holder)
	if err != nil || holder.Process.GetId() != entry.Process.Id {
		return err
	}
	return b.roster.DeleteMsg(ctx, sequence)
}

// Holder returns the entry of a campaign's coordinator, or nil if it has none.
func (b *Bus) Holder(ctx context.Context, campaign string) (*messages.Coordinator, error) {
	holder := &messages.Coordinator{}
	sequence, err := readLast(ctx, b.roster, coordinatorEntry.In(campaign), holder)
	if err != nil || sequence == 0 {
		return nil, err
	}
	return holder, nil
}

// Enlist writes or renews a worker's entry.
func (b *Bus) Enlist(ctx context.Context, entry *messages.Worker) error {
	return b.writeEntry(ctx, workerEntry.In(entry.Process.Id), entry)
}

// Leave takes a worker off the roster, by an entry that is empty: a worker may delete nothing.
func (b *Bus) Leave(ctx context.Context, entry *messages.Worker) error {
	return b.writeEntry(ctx, workerEntry.In(entry.Process.Id), &messages.Worker{})
}

// Coordinators lists the running campaigns, in the order of their ids.
func (b *Bus) Coordinators(ctx context.Context) ([]*messages.Coordinator, error) {
	return readEntries[messages.Coordinator](ctx, b, coordinatorEntry)
}

// Workers lists the hosts that lend VMs.
func (b *Bus) Workers(ctx context.Context) ([]*messages.Worker, error) {
	return readEntries[messages.Worker](ctx, b, workerEntry)
}

func readEntries[M any, P interface {
	*M
	proto.Message
}](ctx context.Context, b *Bus, topic messages.Topic) (entries []P, err error) {
	listed, err := subjects(ctx, b.roster, topic.In("*"))
	for _, subject := range listed {
		entry := P(new(M))
		sequence, err := readLast(ctx, b.roster, subject, entry)
		if err != nil {
			return nil, err
		}
		if sequence != 0 && proto.Size(entry) > 0 {
			entries = append(entries, entry)
		}
	}
	return entries, err
}

// readLast decodes the last message of a subject, and returns its place. That is 0 if there is none.
func readLast(ctx context.Context, stream jetstream.Stream, subject string, entry proto.Message) (uint64, error) {
	message, err := stream.GetLastMsgForSubject(ctx, subject)
	if errors.Is(err, jetstream.ErrMsgNotFound) {
		return 0, nil
	}
	if err != nil {
		return 0, fmt.Errorf("cannot read %s: %w", subject, outage.Mark(err))
	}
	return message.Sequence, proto.Unmarshal(message.Data, entry)
}

func (b *Bus) writeEntry(
	ctx context.Context, subject string, entry proto.Message, options ...jetstream.PublishOpt,
) error {
	data, err := proto.Marshal(entry)
	if err != nil {
		return err
	}
	if _, err := b.js.Publish(ctx, subject, data, options...); err != nil {
		return fmt.Errorf("cannot write to the roster: %w", outage.Mark(err))
	}
	return nil
}
