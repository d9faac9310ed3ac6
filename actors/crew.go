package actors

import (
	"context"
	"errors"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/actors/internal/merger"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// A crew is what the executors and checkers of one campaign share on one host,
// be that the coordinator's or a worker's. They need nothing of ClickHouse.
type crew struct {
	*post
	bus      *storage.Bus
	identity *messages.Campaign
	machine  *vmhost.Machine
	sites    *messages.SiteTable
	seed     uint64
	ran      func() // told of each run

	pocket             pocket
	siblings           siblings
	requests, finished *storage.Queue
	growth, findings   *storage.Prefix
}

// siblings is what other profiles of the kernel had found when the crew started. It never changes.
type siblings struct {
	merger merger.Merger
	ledger ledger.Ledger
}

func (c *crew) openQueues(ctx context.Context) error {
	var errs [2]error
	c.requests, errs[0] = c.bus.Queue(ctx, c.identity.Id, "executor", messages.Requested)
	c.finished, errs[1] = c.bus.Queue(ctx, c.identity.Id, "checker", messages.Finished)
	return errors.Join(errs[:]...)
}

func (c *crew) open(ctx context.Context, siblings []string) error {
	c.growth = c.bus.Prefix(c.identity.Id, messages.MergerJournal)
	c.findings = c.bus.Prefix(c.identity.Id, messages.LedgerJournal)
	err := c.openQueues(ctx)
	for i := 0; err == nil && i < len(siblings); i++ {
		err = errors.Join(
			c.bus.Journal(siblings[i], messages.MergerJournal, c.siblings.merger.Apply).Restore(ctx),
			c.bus.Journal(siblings[i], messages.LedgerJournal, c.siblings.ledger.Apply).Restore(ctx))
	}
	return err
}

func (c *crew) executors(vms int) role { return role{"executor", vms, c.newExecutor} }

// Checking a run takes less than half as long as running it.
func (c *crew) checkers(vms int) role { return role{"checker", (vms + 1) / 2, c.newChecker} }
