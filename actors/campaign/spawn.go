package campaign

import (
	"runtime"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/cluster"
	"github.com/fsrace/fsrace/actors/executor"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/merger"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/actors/upkeep"
)

// children are the actors that a coordinator sends messages to.
type children struct {
	scheduler, heartbeat, publisher, budget *mailbox.Child
	executors, archivers                    []*mailbox.Child
}

// spawn starts every actor of a campaign.
func (c *coordinator) spawn(m *mailbox.Context) {
	id, bus, db := c.Campaign.Id, c.Store.Bus, c.Store.DB
	own, siblings := checker.JournalsOf(bus, id)[0], checker.JournalsOf(bus, c.Siblings...)

	// The way of a run.
	planning := scheduler.Config{
		Settings: c.Settings, Bus: bus, DB: db, Queues: c.queues, Ledger: own.Ledger, Lease: c.lease,
	}
	for _, sibling := range siblings {
		planning.Siblings = append(planning.Siblings, sibling.Ledger)
	}
	c.scheduler = m.Spawn("scheduler", planning.New)
	c.executors = m.SpawnMany(c.VMs, "executor", executor.Config{
		Config:  checker.Config{Campaign: c.Campaign, Sites: c.Sites, Seed: c.Seed, Own: own, Siblings: siblings},
		Machine: c.Machine, Bus: bus, Queue: c.queues[queues.Executor], DB: db,
	}.New)
	m.Spawn("merger", merger.Config{
		Campaign: id, Bus: bus, Queue: c.queues[queues.Merger], Journal: own.Merger, Lease: c.lease,
	}.New)
	m.Spawn("ledger", ledger.Config{Queue: c.queues[queues.Ledger], Journal: own.Ledger, Lease: c.lease}.New)
	c.archivers = m.SpawnMany(archivers(), "archiver", archiver.Config{
		Campaign: c.Campaign, Sites: c.Sites, Bus: bus, DB: db, Queue: c.queues[queues.Archiver],
	}.New)
	m.Spawn("projector", c.projector.New)

	// What keeps it going.
	c.heartbeat = m.Spawn("heartbeat", cluster.HeartbeatConfig{Bus: bus, Lease: c.lease}.New)
	c.publisher = m.Spawn("machine publisher", cluster.PublisherConfig{Campaign: id, Machine: c.Machine, Bus: bus}.New)
	c.budget = m.Spawn("disk budget", upkeep.BudgetConfig{Store: c.Store, MaxDisk: c.MaxDisk}.New)
	m.Spawn("compactor", upkeep.CompactorConfig{Campaign: id, Store: c.Store}.New)
	m.Spawn("recorder", upkeep.RecorderConfig{Queue: c.queues[queues.Recorder]}.New)
}

// One would do for the runs. The rest are for the traces of workers that cannot store their own.
func archivers() int { return max(min(runtime.NumCPU()/2, 16), 1) }
