package upkeep

import (
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// Reading 1,000 events one by one takes about a tenth of a second. Every command that lists
// findings reads the ledger of each campaign, so one that ends leaves few to be read that way.
const snapshotEvery, leftAtEnd = 1000, 50

// CompactorConfig is what a compactor is told as it starts.
type CompactorConfig struct {
	Campaign string
	Store    *storage.Store
}

// New returns the actor that writes the journals' snapshots, and sweeps from the bus what nobody needs.
func (config CompactorConfig) New() mailbox.Actor { return compactor{config} }

type compactor struct{ CompactorConfig }

func (k compactor) Receive(c *mailbox.Context) error {
	switch c.Message.(type) {
	case mailbox.Started:
		c.Every(20*time.Second, tick{})
	case tick:
		if k.hasRoom() {
			return errors.Join(k.snapshot(c), k.sweepTraces(c), k.Store.Bus.SweepParts(c))
		}
	}
	return nil
}

func (k compactor) snapshot(ctx context.Context) error {
	for _, topic := range []messages.Topic{messages.SchedulerJournal, messages.MergerJournal, messages.LedgerJournal} {
		if err := k.snapshotIfBehind(ctx, topic, snapshotEvery); err != nil {
			return err
		}
	}
	return nil
}

// Finish is for the end of a campaign.
func (config CompactorConfig) Finish(ctx context.Context) error {
	if !config.hasRoom() {
		return nil
	}
	return config.snapshotIfBehind(ctx, messages.LedgerJournal, leftAtEnd)
}

func (config CompactorConfig) hasRoom() bool {
	free, _ := config.Store.FreeSpace()
	return free > resumeAbove
}

func (config CompactorConfig) snapshotIfBehind(ctx context.Context, topic messages.Topic, events uint64) error {
	behind, err := config.Store.Bus.SinceSnapshot(ctx, config.Campaign, topic)
	if err != nil || behind < events {
		return err
	}
	return config.Store.Bus.Snapshot(ctx, config.Campaign, topic, Compact)
}

// sweepTraces drops what an attempt left on the bus after its run was archived.
func (k compactor) sweepTraces(ctx context.Context) error {
	runs, err := k.Store.Bus.TracesOnBus(ctx, k.Campaign)
	if err != nil || len(runs) == 0 {
		return err
	}
	stored, err := k.Store.DB.StoredRuns(ctx, k.Campaign, runs...)
	for run := range stored {
		err = errors.Join(err, k.Store.Bus.DropTrace(ctx, k.Campaign, run))
	}
	return err
}
