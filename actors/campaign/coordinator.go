package campaign

import (
	"context"
	"errors"
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/cluster"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/merger"
	"github.com/fsrace/fsrace/actors/projector"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/actors/upkeep"
	"github.com/fsrace/fsrace/messages"
)

// A service that is away at the end is not waited for any longer than this.
const drainLimit = 2 * time.Minute

var errNotDrained = errors.New(
	"the last runs are on the bus, and not stored yet: they will be when the campaign resumes")

type coordinator struct {
	Options
	lease     lease.Lease
	queues    queues.Set
	projector projector.Config
	interrupt context.Context
	children

	began   time.Time
	status  Status
	samples []Status              // one for each of the last ten seconds
	machine *messages.MachineSpec // once it is on the bus
	ending  bool

	// Until these have read their journals and reported, the status lacks what earlier processes found.
	heardMerger, heardLedger bool
}

// What a coordinator sends itself.
type (
	reportDue    struct{}
	end          struct{}
	drainDue     struct{}
	drainExpired struct{}
)

func (c *coordinator) Receive(m *mailbox.Context) error {
	c.status.Elapsed = time.Since(c.began)
	switch message := m.Message.(type) {
	case mailbox.Started:
		c.start(m)
	case reportDue:
		c.report(m)
	case scheduler.Ready:
		c.sendCapacity(m)
	case end, scheduler.Exhausted:
		c.end(m)
	case drainDue:
		c.drain(m)
	case drainExpired:
		return errNotDrained
	case scheduler.Finished:
		return mailbox.ErrDone
	case mailbox.ChildStopped:
		c.executors = slices.DeleteFunc(c.executors, func(e *mailbox.Child) bool { return e == message.Child })
		return mailbox.Fatal(message.Err)
	default:
		c.hear(m)
	}
	return nil
}

func (c *coordinator) start(m *mailbox.Context) {
	c.began = time.Now()
	c.status = Status{Campaign: c.Campaign, VMs: c.VMs}
	c.spawn(m)
	c.announce(m)
	m.After(time.Second, reportDue{})
	m.When(c.interrupt, end{})
	if c.For > 0 {
		m.After(c.For, end{})
	}
}

// hear takes in how a child stands.
func (c *coordinator) hear(m *mailbox.Context) {
	capacity := c.capacity()
	switch message := m.Message.(type) {
	case merger.Progress:
		c.heardMerger = true
		c.countRuns(m, message)
	case ledger.Counts:
		c.heardLedger = true
		c.status.Counts = message
	case scheduler.Progress:
		c.status.Progress = message
	case scheduler.WindowExplored:
		if c.Window != nil {
			c.Window(message.Window)
		}
	case cluster.Present:
		c.status.Workers, c.status.VMs = message.Workers, c.VMs+message.LentVMs
	case cluster.Published:
		c.machine = message.Spec
		c.announce(m)
	case upkeep.DiskFull:
		c.status.DiskFull = string(message)
	case upkeep.Stored:
		c.status.Stored = uint64(message)
	}
	if c.capacity() != capacity {
		c.sendCapacity(m)
	}
}

func (c *coordinator) countRuns(m *mailbox.Context, progress merger.Progress) {
	c.status.Branches, c.status.Aliases, c.status.Orders = progress.Branches, progress.Aliases, progress.Orders
	for _, outcome := range progress.Outcomes {
		c.status.countRun(outcome)
	}
	if c.MaxRuns > 0 && c.status.Runs >= c.MaxRuns {
		c.end(m)
	}
}

func (c *coordinator) capacity() scheduler.Capacity {
	if c.ending || c.status.DiskFull != "" {
		return 0
	}
	return scheduler.Capacity(c.status.VMs)
}

func (c *coordinator) sendCapacity(m *mailbox.Context) { m.Send(c.scheduler.Address, c.capacity()) }

func (c *coordinator) report(m *mailbox.Context) {
	c.samples = append(c.samples[max(0, len(c.samples)-10):], c.status)
	if then := c.samples[0]; c.status.Elapsed > then.Elapsed {
		c.status.Pace = float64(c.status.Runs-then.Runs) / (c.status.Elapsed - then.Elapsed).Seconds()
	}
	c.announce(m)
	if !c.ending {
		c.Report(c.status)
	}
	m.After(time.Second, reportDue{})
}

// announce has the roster say how the campaign stands, and offer its machine until it ends.
func (c *coordinator) announce(m *mailbox.Context) {
	s, entry := c.status, c.lease.Entry()
	entry.Seed, entry.Siblings, entry.Database = c.Seed, c.Siblings, c.Store.DB.Identity()
	entry.Health = &messages.Health{
		Vms: uint32(s.VMs), Runs: uint64(s.Runs), RunsPerSecond: s.Pace, Paused: s.Paused(),
		StoredBytes: s.Stored, BudgetBytes: c.MaxDisk,
	}
	if !c.ending {
		entry.Machine = c.machine
	}
	m.Send(c.heartbeat.Address, entry)
	m.Send(c.budget.Address, entry.Health)
	if c.machine == nil && !c.ending && (c.Share || s.Workers > 0) {
		m.Send(c.publisher.Address, cluster.Publish{})
	}
}

// end stops the VMs, here and on the workers.
func (c *coordinator) end(m *mailbox.Context) {
	if c.ending {
		return
	}
	c.ending = true
	c.sendCapacity(m)
	c.announce(m)
	for _, e := range c.executors {
		m.Stop(e)
	}
	for _, a := range c.archivers {
		m.Send(a.Address, archiver.Hurry{})
	}
	m.After(drainLimit, drainExpired{})
	m.Send(m.Self(), drainDue{})
}

// drain waits for the VMs to stop and for every run that they have finished to be stored.
// Then the scheduler has the last word.
func (c *coordinator) drain(m *mailbox.Context) {
	stopped := len(c.executors) == 0 && c.status.VMs == c.VMs
	if stopped && c.heardMerger && c.heardLedger && c.queues.Drained(m, queues.AfterExecutor...) {
		m.Send(c.scheduler.Address, scheduler.Finish{})
		m.After(time.Second, drainDue{}) // in case the scheduler fails and is restarted
	} else {
		m.After(20*time.Millisecond, drainDue{})
	}
}
