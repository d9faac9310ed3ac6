package cluster

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"time"

	"github.com/fsrace/fsrace/actors/executor"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

const (
	// The totals that a worker sees lag by a second or two, and a move restarts VMs.
	levelEvery = 5 * time.Second
	// A campaign that failed on this host is tried again after this long.
	retryAfter = time.Minute
)

// ErrOtherVersion says that a worker can join no running campaign.
var ErrOtherVersion = errors.New("this worker is of another version than the coordinator")

// WorkerOptions say what a worker lends, and to whom.
type WorkerOptions struct {
	Bus     *bus.Bus
	DB      *db.DB // if set, it stores its own traces there
	Host    vmhost.Host
	Catalog *vmhost.Catalog
	VMs     int

	Report func(*messages.Worker) // called about once a second
	Warn   func(line string)
}

// Work lends VMs to the campaigns on a bus, as they come and go, until ctx is
// cancelled. The runs that it has not finished by then go to others.
func Work(ctx context.Context, o WorkerOptions) error {
	process := lease.NewProcess()
	err := mailbox.Run(ctx, o.Warn, &worker{
		WorkerOptions: o, process: process,
		lent: map[string]*lending{}, failedAt: map[string]time.Time{}, refused: map[string]bool{},
	})
	// This only saves the coordinators from waiting for the entry to run out, so it may fail.
	brief, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = o.Bus.Leave(brief, &messages.Worker{Process: process})
	if ctx.Err() != nil {
		return nil
	}
	return err
}

type worker struct {
	WorkerOptions
	process  *messages.Process
	runs     uint64
	lent     map[string]*lending  // by campaign
	failedAt map[string]time.Time // likewise
	refused  map[string]bool      // by coordinator
	levelled time.Time
	wanted   division // while assignments stop to make way for it
}

// A lending is an assignment as its worker knows it. It counts until it has stopped, and so has handed in its last run.
type lending struct {
	child    *mailbox.Child
	vms      int
	stopping bool
}

type review struct{}

func (w *worker) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		c.Every(time.Second, review{})
	case review:
		return w.review(c)
	case executor.Ran:
		w.runs++
	case mailbox.ChildStopped:
		w.forget(c, message)
		c.Send(c.Self(), review{})
	}
	return nil
}

func (w *worker) review(c *mailbox.Context) error {
	coordinators, err := w.Bus.Coordinators(c)
	if err != nil {
		return err
	}
	offers, err := w.offers(c, coordinators)
	if err != nil {
		return err
	}
	w.assign(c, offers)
	entry := &messages.Worker{Process: w.process, Vms: uint32(w.VMs), Runs: w.runs, Lent: map[string]uint32{}}
	for campaign, l := range w.lent {
		entry.Lent[campaign] = uint32(l.vms)
	}
	w.Report(entry)
	return w.Bus.Enlist(c, entry)
}

// offers returns the campaigns that can be joined now.
func (w *worker) offers(
	c *mailbox.Context, coordinators []*messages.Coordinator,
) (map[string]*messages.Coordinator, error) {
	offers, refusals := map[string]*messages.Coordinator{}, map[string]error{}
	for _, coordinator := range coordinators {
		id, theirs := coordinator.Campaign.GetId(), coordinator.Process.GetVersion()
		if theirs != w.process.Version {
			refusals[coordinator.Process.GetId()] = fmt.Errorf(
				"%w of campaign %s: that is %s, and this is %s; copy the coordinator's binary here",
				ErrOtherVersion, id, theirs, w.process.Version)
		} else if coordinator.Machine != nil && time.Since(w.failedAt[id]) > retryAfter {
			offers[id] = coordinator
		}
	}
	for coordinator, refusal := range refusals {
		if len(refusals) == len(coordinators) {
			return nil, refusal
		}
		if !w.refused[coordinator] {
			c.Warn(refusal.Error())
		}
		w.refused[coordinator] = true
	}
	return offers, nil
}

// assign stops the assignments whose share has changed. It starts none until those have given up their VMs.
func (w *worker) assign(c *mailbox.Context, offers map[string]*messages.Coordinator) {
	if w.isStopping() {
		return
	}
	if w.wanted == nil {
		w.wanted = w.divide(offers)
	}
	for campaign, l := range w.lent {
		if l.vms != w.wanted[campaign] {
			l.stopping = true
			c.Stop(l.child)
		}
	}
	if w.isStopping() {
		return
	}
	for campaign, vms := range w.wanted {
		if w.lent[campaign] == nil && offers[campaign] != nil {
			a := assignment{w.WorkerOptions, offers[campaign], vms}
			w.lent[campaign] = &lending{child: c.Spawn(campaign, func() mailbox.Actor { return a }), vms: vms}
		}
	}
	w.wanted = nil
}

func (w *worker) isStopping() bool {
	for _, l := range w.lent {
		if l.stopping {
			return true
		}
	}
	return false
}

func (w *worker) divide(offers map[string]*messages.Coordinator) division {
	lent, totals := division{}, division{}
	for campaign, l := range w.lent {
		lent[campaign] = l.vms
	}
	for campaign, offer := range offers {
		totals[campaign] = max(int(offer.Health.GetVms()), lent[campaign])
	}
	wanted := fill(lent, totals, w.VMs)
	if maps.Equal(wanted, lent) {
		if time.Since(w.levelled) < levelEvery {
			return wanted
		}
		wanted = level(lent, totals, rand.Float64())
	}
	w.levelled = time.Now()
	return wanted
}

// forget gives the other campaigns the VMs of one that has failed, for a while.
func (w *worker) forget(c *mailbox.Context, stopped mailbox.ChildStopped) {
	campaign := stopped.Child.Name
	delete(w.lent, campaign)
	if stopped.Err != nil {
		w.failedAt[campaign] = time.Now()
		c.Warn(fmt.Sprintf("campaign %s fails on this host, and is tried again in %v: %v",
			campaign, retryAfter, stopped.Err))
	}
}
