package cluster

import (
	"fmt"

	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/executor"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

// An assignment is the actor under which some of a worker's VMs run for one campaign.
type assignment struct {
	WorkerOptions
	offer *messages.Coordinator
	vms   int
}

// Receive gives up at any failure but an outage: the worker tries the campaign again later.
func (a assignment) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return mailbox.Fatal(a.start(c))
	case executor.Ran:
		c.TellParent(message)
	case mailbox.ChildStopped:
		return mailbox.Fatal(message.Err)
	}
	return nil
}

func (a assignment) start(c *mailbox.Context) error {
	campaign := a.offer.Campaign
	machine, sites, err := a.Host.FetchMachine(c, vmhost.SharedMachine{
		Campaign: campaign, Spec: a.offer.Machine, Fetch: a.Bus.FetchPart, Catalog: a.Catalog, Warn: c.Warn,
	})
	if err != nil {
		return err
	}
	open, err := queues.Open(c, a.Bus, campaign.Id, queues.Executor)
	if err != nil {
		return err
	}
	c.Warn(fmt.Sprintf("joined campaign %s: %s on Linux %s, VMs: %d",
		campaign.Id, campaign.Fs, campaign.KernelRelease, a.vms))

	checking := checker.Config{
		Campaign: campaign, Sites: sites, Seed: a.offer.Seed,
		Own: checker.JournalsOf(a.Bus, campaign.Id)[0], Siblings: checker.JournalsOf(a.Bus, a.offer.Siblings...),
	}
	c.SpawnMany(a.vms, "executor", executor.Config{
		Config: checking, Machine: machine, Bus: a.Bus, Queue: open[queues.Executor], DB: a.database(c),
	}.New)
	return nil
}

// database returns the worker's, unless the campaign is stored in another.
func (a assignment) database(c *mailbox.Context) *db.DB {
	if a.DB != nil && a.DB.Identity() != a.offer.Database {
		c.Warn(fmt.Sprintf("campaign %s is not stored in this worker's ClickHouse, so its traces go over the bus: "+
			"give the worker the coordinator's --clickhouse", a.offer.Campaign.Id))
		return nil
	}
	return a.DB
}
