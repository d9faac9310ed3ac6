// Package campaign runs one campaign. Its coordinator is the actor at the root: it spawns
// and supervises all others, hears how each stands, and ends them in order.
package campaign

import (
	"context"
	"errors"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/projector"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/actors/upkeep"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// Another database's projector that has been silent for this long has most likely gone with its database.
const projectorLife = 7 * 24 * time.Hour

// Options say which campaign to run, and how.
type Options struct {
	scheduler.Settings
	Store    *storage.Store
	Machine  *vmhost.Machine
	Empty    bool     // a new campaign starts with no seeds but those that were imported
	Siblings []string // the campaigns on other profiles of the same kernel, whose discoveries are no news

	VMs     int           // on this host; workers may lend more
	Share   bool          // put the machine on the bus at once, and not only when a worker comes
	For     time.Duration // 0 for no limit
	MaxDisk uint64        // bytes

	Report func(Status)              // called about once a second
	Warn   func(line string)         // may be called during Report
	Window func(*messages.RunJudged) // if set, called with each window that explores a workload, in order
}

// Run starts or resumes a campaign. It returns when the time is up, ctx is cancelled, or
// nothing is left to run, and the runs that had finished by then are checked and stored.
func Run(ctx context.Context, o Options) (Status, error) {
	status, err := run(ctx, o)
	if err != nil && o.Store.Lost() {
		err = fmt.Errorf("%w: run the command again, and it resumes", storage.ErrLost)
	}
	return status, err
}

func run(interrupt context.Context, o Options) (Status, error) {
	opening, unwatch := o.Store.Watch(interrupt)
	defer unwatch()
	held, err := lease.Await(opening, o.Store, o.Campaign, o.Warn)
	if err != nil {
		return Status{}, err
	}
	defer held.Release()
	c := &coordinator{Options: o, lease: held, interrupt: interrupt}
	if err := mailbox.Retry(opening, o.Warn, func() error { return c.open(opening) }); err != nil {
		return Status{}, errors.Join(interrupt.Err(), err)
	}

	// An interrupt stops only the VMs at once. The later stages go on until they are drained.
	ctx, unwatch := o.Store.Watch(context.WithoutCancel(interrupt))
	defer unwatch()
	if err := mailbox.Run(ctx, o.Warn, c); err != nil {
		return c.status, err
	}
	if err := c.projector.CatchUp(ctx); err != nil {
		return c.status, err
	}
	c.tidy(ctx)
	return c.status, nil
}

func (c *coordinator) open(ctx context.Context) (err error) {
	c.queues, err = queues.Open(ctx, c.Store.Bus, c.Campaign.Id, queues.All...)
	if err != nil {
		return err
	}
	if err := c.Store.Bus.RetireCheckers(ctx, c.Campaign.Id); err != nil {
		return err
	}
	c.projector = projector.Config{Kernel: c.Campaign.Kernel, Sites: c.Sites, Store: c.Store}
	c.projector.Queue, err = c.Store.ProjectionQueue(ctx)
	if err != nil {
		return err
	}
	return begin(ctx, c.Store.Bus, c.Campaign, c.Empty)
}

// tidy may fail. A snapshot only saves time, and the next campaign that ends sweeps for this one too.
func (c *coordinator) tidy(ctx context.Context) {
	_ = upkeep.CompactorConfig{Campaign: c.Campaign.Id, Store: c.Store}.Finish(ctx)
	err := errors.Join(
		queues.Sweep(ctx, c.Store.Bus, c.lease.Entry()),
		c.projector.Queue.SweepSiblings(ctx, time.Now().Add(-projectorLife)))
	if err != nil {
		c.Warn(fmt.Sprintf("some queues that are no longer needed stay on the bus for now: %v", err))
	}
}
