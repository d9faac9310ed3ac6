package bus

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"slices"
	"time"

	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/outage"
)

// A part is uploaded before an entry names it, so a new one is left alone.
const partGrace = 10 * time.Minute

// Each machine takes about 40 MB of the disk budget.
const keptMachines = 16

// Each chunk that is fetched takes a round trip.
const chunkSize = 1 << 20

// withTransferTimeout gives a transfer its time on a link of 1 MB/s, which is too slow for
// traces anyway. Left to itself, nats.go would allow that of a single request.
func withTransferTimeout(ctx context.Context, bytes uint64) (context.Context, context.CancelFunc) {
	return context.WithTimeout(ctx, 10*time.Second+time.Duration(bytes)*time.Microsecond)
}

func upload(ctx context.Context, store jetstream.ObjectStore, meta jetstream.ObjectMeta, data []byte) error {
	ctx, cancel := withTransferTimeout(ctx, uint64(len(data)))
	defer cancel()
	meta.Opts = &jetstream.ObjectMetaOptions{ChunkSize: chunkSize}
	_, err := store.Put(ctx, meta, bytes.NewReader(data))
	return outage.Mark(err)
}

// download asks for one chunk after another. ObjectStore.Get would create a consumer, which a worker may not.
func (b *Bus) download(
	ctx context.Context, store jetstream.ObjectStore, name string,
) (data []byte, info *jetstream.ObjectInfo, err error) {
	info, err = store.GetInfo(ctx, name)
	if err != nil {
		return nil, nil, outage.Mark(err)
	}
	stream, err := b.js.Stream(ctx, "OBJ_"+info.Bucket)
	if err != nil {
		return nil, nil, outage.Mark(err)
	}
	chunks := jetstream.WithGetMsgSubject("$O." + info.Bucket + ".C." + info.NUID)
	var last uint64
	for range info.Chunks {
		chunk, err := stream.GetMsg(ctx, last+1, chunks)
		if err != nil {
			return nil, nil, outage.Mark(err)
		}
		data = append(data, chunk.Data...)
		last = chunk.Sequence
	}
	digest := sha256.New()
	digest.Write(data)
	if jetstream.GetObjectDigestValue(digest) != info.Digest {
		return nil, nil, jetstream.ErrDigestMismatch
	}
	return data, info, nil
}

// PutPart stores a file that workers need under its hash, unless it is there.
func (b *Bus) PutPart(ctx context.Context, hash, name string) error {
	if _, err := b.parts.GetInfo(ctx, hash); !errors.Is(err, jetstream.ErrObjectNotFound) {
		return outage.Mark(err)
	}
	data, err := os.ReadFile(name)
	if err != nil {
		return err
	}
	return upload(ctx, b.parts, jetstream.ObjectMeta{Name: hash}, data)
}

// FetchPart returns what PutPart stored.
func (b *Bus) FetchPart(ctx context.Context, hash string) ([]byte, error) {
	data, _, err := b.download(ctx, b.parts, hash)
	if err != nil {
		return nil, fmt.Errorf("cannot fetch part %.12s: %w", hash, err)
	}
	return data, nil
}

// SharedMachine returns the machine that a campaign last put on the bus, or nil.
func (b *Bus) SharedMachine(ctx context.Context, campaign string) (*messages.MachineSpec, error) {
	var event messages.Event
	_, err := readLast(ctx, b.journal, messages.MachineJournal.In(campaign), &event)
	return event.GetMachineShared(), err
}

// wantedParts returns those of the running campaigns, and of the last few that another host could resume.
func (b *Bus) wantedParts(ctx context.Context) (map[string]bool, error) {
	coordinators, err := b.Coordinators(ctx)
	if err != nil {
		return nil, err
	}
	machines, err := b.recentMachines(ctx)
	if err != nil {
		return nil, err
	}
	for _, c := range coordinators {
		machines = append(machines, c.Machine)
	}
	wanted := map[string]bool{}
	for _, machine := range machines {
		for _, hash := range machine.GetParts() {
			wanted[hash] = true
		}
	}
	return wanted, nil
}

// recentMachines returns those of the last few campaigns that put one on the bus.
func (b *Bus) recentMachines(ctx context.Context) ([]*messages.MachineSpec, error) {
	listed, err := subjects(ctx, b.journal, messages.MachineJournal.In(messages.AnyCampaign))
	if err != nil {
		return nil, err
	}
	var shared []*messages.Event
	for _, subject := range listed {
		event := &messages.Event{}
		if _, err := readLast(ctx, b.journal, subject, event); err != nil {
			return nil, err
		}
		shared = append(shared, event)
	}
	slices.SortFunc(shared, func(a, b *messages.Event) int { return b.Time.AsTime().Compare(a.Time.AsTime()) })
	var machines []*messages.MachineSpec
	for _, event := range shared[:min(len(shared), keptMachines)] {
		machines = append(machines, event.GetMachineShared())
	}
	return machines, nil
}

// SweepParts deletes those that are no longer wanted.
func (b *Bus) SweepParts(ctx context.Context) error {
	wanted, err := b.wantedParts(ctx)
	if err != nil {
		return err
	}
	ctx, cancel := withTransferTimeout(ctx, 0)
	defer cancel()
	parts, err := b.parts.List(ctx)
	if errors.Is(err, jetstream.ErrNoObjectsFound) {
		return nil
	}
	for _, part := range parts {
		if !wanted[part.Name] && time.Since(part.ModTime) > partGrace {
			err = errors.Join(err, b.parts.Delete(ctx, part.Name))
		}
	}
	return outage.Mark(err)
}
