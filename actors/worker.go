package actors

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"math/rand/v2"
	"sync/atomic"
	"time"

	"github.com/fsrace/fsrace/actors/internal/share"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

const (
	// The totals that a worker sees lag by a second or two, and a move restarts VMs.
	levelEvery = 5 * time.Second
	// A campaign that failed on this host is tried again after this long.
	restFor = time.Minute
)

// ErrOtherVersion says that a worker can join no running campaign.
var ErrOtherVersion = errors.New("this worker is of another version than the coordinator")

// WorkerOptions say what a worker lends, and to whom.
type WorkerOptions struct {
	Bus     *storage.Bus
	Host    vmhost.Host
	Catalog *vmhost.Catalog
	VMs     int

	Report func(*messages.Worker) // called about once a second
	Warn   func(line string)      // called from any goroutine
}

type worker struct {
	WorkerOptions
	*post
	process  *messages.Process
	runs     atomic.Uint64
	shifts   map[string]*shift    // by campaign
	resting  map[string]time.Time // likewise: until when
	refused  map[string]bool      // by coordinator
	levelled time.Time
}

// A shift is a crew at work.
type shift struct {
	vms   int
	stop  context.CancelFunc
	ended chan error
}

// AwaitBus connects a worker to NATS, and waits for as long as that is away or has no streams yet.
func AwaitBus(ctx context.Context, nats storage.Service, warn func(line string)) (bus *storage.Bus, err error) {
	err = newPost(warn).endure(ctx, func() (err error) {
		bus, err = storage.Join(ctx, nats, storage.WorkerRole)
		return err
	})
	return bus, err
}

// Work lends VMs to the campaigns on a bus, as they come and go, until ctx is
// cancelled. The runs that it has not finished by then go to others.
func Work(ctx context.Context, o WorkerOptions) error {
	w := &worker{
		WorkerOptions: o, post: newPost(o.Warn), process: newProcess(),
		shifts: map[string]*shift{}, resting: map[string]time.Time{}, refused: map[string]bool{},
	}
	defer w.leave()
	for ; ctx.Err() == nil; sleep(ctx, time.Second) {
		if err := w.endure(ctx, func() error { return w.step(ctx) }); err != nil && ctx.Err() == nil {
			return err
		}
	}
	return nil
}

func (w *worker) step(ctx context.Context) error {
	coordinators, err := w.Bus.Coordinators(ctx)
	if err != nil {
		return err
	}
	w.reap()
	offers, err := w.offers(coordinators)
	if err != nil {
		return err
	}
	wanted := w.divide(offers)
	for campaign, s := range w.shifts {
		if s.vms != wanted[campaign] {
			w.dismiss(campaign)
		}
	}
	for campaign, vms := range wanted {
		if w.shifts[campaign] == nil {
			w.shifts[campaign] = w.begin(ctx, offers[campaign], vms)
		}
	}
	entry := w.entry()
	w.Report(entry)
	return w.Bus.Enlist(ctx, entry)
}

// offers returns the campaigns that can be joined now.
func (w *worker) offers(coordinators []*messages.Coordinator) (map[string]*messages.Coordinator, error) {
	offers, refusals := map[string]*messages.Coordinator{}, map[string]error{}
	for _, c := range coordinators {
		id := c.Campaign.GetId()
		if theirs := c.Process.GetVersion(); theirs != w.process.Version {
			refusals[c.Process.GetId()] = fmt.Errorf("%w of campaign %s: that is %s, and this is %s; copy the coordinator's binary here",
				ErrOtherVersion, id, theirs, w.process.Version)
		} else if c.Machine != nil && time.Now().After(w.resting[id]) {
			offers[id] = c
		}
	}
	for coordinator, refusal := range refusals {
		if len(refusals) == len(coordinators) {
			return nil, refusal
		} else if !w.refused[coordinator] {
			w.refused[coordinator] = true
			w.Warn(refusal.Error())
		}
	}
	return offers, nil
}

func (w *worker) divide(offers map[string]*messages.Coordinator) share.Division {
	lent, totals := share.Division{}, share.Division{}
	for campaign, s := range w.shifts {
		lent[campaign] = s.vms
	}
	for campaign, offer := range offers {
		totals[campaign] = max(int(offer.Health.GetVms()), lent[campaign])
	}
	wanted := share.Fill(lent, totals, w.VMs)
	if !maps.Equal(wanted, lent) {
		w.levelled = time.Now()
	} else if time.Since(w.levelled) > levelEvery {
		w.levelled, wanted = time.Now(), share.Level(lent, totals, rand.Float64())
	}
	return wanted
}

func (w *worker) entry() *messages.Worker {
	entry := &messages.Worker{Process: w.process, Vms: uint32(w.VMs), Runs: w.runs.Load(), Lent: map[string]uint32{}}
	for campaign, s := range w.shifts {
		entry.Lent[campaign] = uint32(s.vms)
	}
	return entry
}

func (w *worker) begin(ctx context.Context, offer *messages.Coordinator, vms int) *shift {
	ctx, stop := context.WithCancel(ctx)
	s := &shift{vms, stop, make(chan error, 1)}
	go func() { s.ended <- w.serve(ctx, offer, vms) }()
	return s
}

func (w *worker) serve(ctx context.Context, offer *messages.Coordinator, vms int) error {
	c := &crew{post: w.post, bus: w.Bus, identity: offer.Campaign, seed: offer.Seed, ran: func() { w.runs.Add(1) }}
	loan := vmhost.Loan{Campaign: offer.Campaign, Spec: offer.Machine, Fetch: w.Bus.FetchPart, Catalog: w.Catalog, Warn: w.Warn}
	err := w.endure(ctx, func() (err error) {
		if c.machine, c.sites, err = w.Host.Borrow(ctx, loan); err != nil {
			return err
		}
		return c.open(ctx, offer.Siblings)
	})
	if err != nil {
		return err
	}
	w.Warn(fmt.Sprintf("joined campaign %s: %s on Linux %s, VMs: %d", c.identity.Id, c.identity.Fs, c.identity.KernelRelease, vms))
	working, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	defer supervise(ctx, w.post, giveUp, c.executors(vms), c.checkers(vms))()
	<-working.Done()
	return context.Cause(working)
}

// reap notes the shifts that have failed. The other campaigns get their VMs for a while.
func (w *worker) reap() {
	for campaign, s := range w.shifts {
		select {
		case err := <-s.ended:
			s.stop()
			delete(w.shifts, campaign)
			w.resting[campaign] = time.Now().Add(restFor)
			w.Warn(fmt.Sprintf("campaign %s fails on this host, and is tried again in %v: %v", campaign, restFor, err))
		default:
		}
	}
}

func (w *worker) dismiss(campaign string) {
	w.shifts[campaign].stop()
	<-w.shifts[campaign].ended //nolint:errcheck // it says only that it was stopped
	delete(w.shifts, campaign)
}

// leave only saves the coordinators from waiting for the entry to run out, so it may fail.
func (w *worker) leave() {
	for campaign := range w.shifts {
		w.dismiss(campaign)
	}
	ctx, cancel := context.WithTimeout(context.Background(), time.Second)
	defer cancel()
	_ = w.Bus.Leave(ctx, w.entry())
}
