package actors

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/fsrace/fsrace/actors/internal/compact"
	"github.com/fsrace/fsrace/messages"
)

// What a coordinator does by the clock, and not for a message.

type chore struct {
	interval time.Duration
	do       func(context.Context) error
}

func every(interval time.Duration, do func(context.Context) error) func(context.Context) (behaviour, error) {
	return func(context.Context) (behaviour, error) { return chore{interval, do}, nil }
}

func (c chore) step(ctx context.Context) error {
	err := c.do(ctx)
	if err == nil {
		sleep(ctx, c.interval)
	}
	return err
}

// announce renews the lease, and counts the VMs that workers lend.
func (c *campaign) announce(ctx context.Context) error {
	if err := c.lease.renew(ctx); err != nil {
		return err
	}
	workers, err := c.Store.Workers(ctx)
	if err != nil {
		return err
	}
	vms := c.VMs
	for _, worker := range workers {
		vms += int(worker.Lent[c.ID()])
	}
	c.board.update(func(s *Status) { s.VMs, s.Workers = vms, len(workers) })
	c.board.sample()
	return nil
}

// supply puts the machine on the bus when the first worker comes, which for most campaigns is never.
func (c *campaign) supply(ctx context.Context) error {
	if !c.Share && c.board.read().Workers == 0 || c.lease.machine.Load() != nil {
		return nil
	}
	spec, files, err := c.Machine.Spec()
	if err != nil {
		return err
	}
	for hash, name := range files {
		if err := c.Store.PutPart(ctx, hash, name); err != nil {
			return err
		}
	}
	if err := c.Store.Record(ctx, c.ID(), messages.MachineJournal, &messages.Event{Change: &messages.Event_MachineShared{MachineShared: spec}}); err != nil {
		return err
	}
	c.lease.machine.Store(spec)
	return c.lease.renew(ctx)
}

// The runs that are in flight when a campaign pauses must still fit.
const pauseBelow, resumeAbove = 128 << 20, 192 << 20

// A steward keeps the disk budget.
type steward struct {
	*campaign
	due time.Time // of the next look at the store's size
}

func (c *campaign) newSteward(context.Context) (behaviour, error) {
	s := &steward{campaign: c}
	return chore{time.Second, s.keepWithinDisk}, nil
}

func (c *campaign) pauseIfFull() {
	switch free, dir := c.Store.FreeSpace(); {
	case free < pauseBelow && c.board.read().diskFull == "":
		reason := fmt.Sprintf("the disk that holds %s is full", dir)
		c.board.update(func(s *Status) { s.diskFull = reason })
		c.Warn(fmt.Sprintf("paused: %s, with %s free; the campaign goes on once %s is", reason, humanize.IBytes(free), humanize.IBytes(resumeAbove)))
	case free > resumeAbove && c.board.read().diskFull != "":
		c.board.update(func(s *Status) { s.diskFull = "" })
		c.Warn("the disk has room again")
	}
}

// No VM has been seen to fill the store half as fast.
const bytesPerSecond = 10 << 20

// keepWithinDisk has to walk through the store's files. That gets a hundredth of the time, unless the budget could be used up sooner.
func (s *steward) keepWithinDisk(ctx context.Context) error {
	began := time.Now()
	if s.pauseIfFull(); began.Before(s.due) {
		return nil
	}
	stored, err := s.Store.Stored(ctx)
	s.board.update(func(status *Status) { status.Stored = stored })
	if err == nil && stored > s.MaxDisk/2 {
		err = s.Store.KeepWithin(ctx, s.MaxDisk)
	}
	left := s.MaxDisk - min(stored, s.MaxDisk)
	safeSeconds := min(left/bytesPerSecond/uint64(max(s.board.read().VMs, 1)), 10)
	s.due = began.Add(min(100*time.Since(began), time.Duration(safeSeconds)*time.Second))
	return err
}

func (c *campaign) tidy(ctx context.Context) error {
	if c.board.read().diskFull != "" {
		return nil
	}
	return errors.Join(c.snapshot(ctx), c.sweepTraces(ctx), c.Store.SweepParts(ctx))
}

// Reading this many events one by one takes about a tenth of a second.
const snapshotEvery = 1000

func (c *campaign) snapshot(ctx context.Context) error {
	for _, topic := range []messages.Topic{messages.SchedulerJournal, messages.MergerJournal, messages.LedgerJournal} {
		behind, err := c.Store.SinceSnapshot(ctx, c.ID(), topic)
		if err == nil && behind >= snapshotEvery {
			err = c.Store.Snapshot(ctx, c.ID(), topic, compact.Events)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// sweepTraces drops what an attempt left on the bus after its run was archived.
func (c *campaign) sweepTraces(ctx context.Context) error {
	runs, err := c.Store.TracesOnBus(ctx, c.ID())
	if err != nil || len(runs) == 0 {
		return err
	}
	stored, err := c.Store.StoredRuns(ctx, c.ID(), runs...)
	for run := range stored {
		err = errors.Join(err, c.Store.DropTrace(ctx, c.ID(), run))
	}
	return err
}
