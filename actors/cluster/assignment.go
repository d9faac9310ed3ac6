package cluster

import (
	"fmt"

	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/executor"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/tracecache"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

// An assignment is the actor under which some of a worker's VMs run for one campaign. It needs nothing of ClickHouse.
type assignment struct {
	bus     *bus.Bus
	host    vmhost.Host
	catalog *vmhost.Catalog
	offer   *messages.Coordinator
	vms     int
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
	machine, sites, err := a.host.FetchMachine(c, vmhost.SharedMachine{
		Campaign: campaign, Spec: a.offer.Machine, Fetch: a.bus.FetchPart, Catalog: a.catalog, Warn: c.Warn,
	})
	if err != nil {
		return err
	}
	open, err := queues.Open(c, a.bus, campaign.Id, queues.Executor, queues.Checker)
	if err != nil {
		return err
	}
	c.Warn(fmt.Sprintf("joined campaign %s: %s on Linux %s, VMs: %d",
		campaign.Id, campaign.Fs, campaign.KernelRelease, a.vms))

	traces := tracecache.Spawn(c, a.bus)
	c.SpawnMany(a.vms, "executor", executor.Config{
		Campaign: campaign, Machine: machine, Bus: a.bus, Queue: open[queues.Executor], Traces: traces,
	}.New)
	c.SpawnMany(checker.Needed(a.vms), "checker", checker.Config{
		Campaign: campaign, Sites: sites, Seed: a.offer.Seed, Bus: a.bus, Queue: open[queues.Checker], Traces: traces,
		Own: checker.JournalsOf(a.bus, campaign.Id)[0], Siblings: checker.JournalsOf(a.bus, a.offer.Siblings...),
	}.New)
	return nil
}
