package scheduler

import (
	"errors"
	"time"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

const (
	// The start of a run, the ledger's news and the end of a cool-down come with no message. So it looks this often.
	planInterval = 100 * time.Millisecond
	readInterval = time.Second // for the other journals
	// A kill loses no more than this of what has been learnt. Each save is up to half a megabyte, for good.
	saveInterval = 5 * time.Minute

	// For each VM, this many runs are queued. More would keep a minimiser waiting, and fewer could leave the VM idle.
	queuedRuns = 3
	// And this many may be in flight, with those that wait for the rest of their batch.
	flyingRuns = queuedRuns + archiver.BatchRuns
	// And this many may wait for the archiver.
	unarchivedRuns = 128
	// The first runs are asked for only once the ledger has all earlier ones' predictions. The user waits
	// for a first race, whose confirmation would otherwise queue behind a window of exploring runs.
	firstRuns = 4
)

// What a scheduler is sent.
type (
	// Capacity is how many VMs want runs. It is 0 while the campaign is paused or ends.
	Capacity int
	// Finish asks it to save what it has learnt, and to answer with Finished.
	Finish struct{}
)

// What it tells its parent, besides its Progress.
type (
	// Ready asks for the Capacity.
	Ready struct{}
	// Exhausted says that the campaign has nothing left to run, or has found what it was to.
	Exhausted struct{}
	// WindowExplored has each window that explores a workload, in order.
	WindowExplored struct{ Window *messages.RunJudged }
	// Finished answers Finish.
	Finished struct{}
)

// Config is what the actor is told as it starts.
type Config struct {
	Settings
	Bus      *bus.Bus
	DB       *db.DB
	Queues   queues.Set
	Ledger   *bus.Prefix
	Siblings []*bus.Prefix // the ledgers of other profiles of the kernel
	Lease    lease.Lease
}

// New returns the actor, which has not read its journals yet.
func (config Config) New() mailbox.Actor { return &actor{Config: config} }

type actor struct {
	Config
	core    *Scheduler
	journal *bus.Journal
	ledger  *bus.Journal
	others  []*bus.Journal // which seldom grow

	capacity Capacity
	saved    int // how many runs had been answered at the last save
	unsent   []bus.RunEvent
}

type (
	readDue struct{}
	planDue struct{}
	saveDue struct{}
)

func (a *actor) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return a.start(c)
	case Capacity:
		a.capacity = message
		return a.plan(c)
	case mailbox.Batch[*messages.RunJudged]:
		return a.learn(c, message.Messages)
	case planDue:
		return a.plan(c)
	case readDue:
		return a.readOthers(c)
	case saveDue:
		return a.save(c)
	case Finish:
		return a.finish(c)
	case mailbox.Stopped:
		if a.core != nil {
			a.core.Close()
		}
	}
	return nil
}

func (a *actor) start(c *mailbox.Context) (err error) {
	a.core, err = New(a.Settings)
	if err != nil {
		return err
	}
	if err := a.restore(c); err != nil {
		return err
	}
	spent, err := a.DB.SpentRuns(c)
	if err != nil {
		return err
	}
	a.core.Resume(spent[a.Campaign.Id])
	c.TellParent(Ready{})
	c.Every(planInterval, planDue{})
	c.Every(readInterval, readDue{})
	c.Every(saveInterval, saveDue{})
	mailbox.Consume[*messages.RunJudged](c, mailbox.InBatches(a.Queues[queues.Scheduler]))
	return nil
}

func (a *actor) restore(c *mailbox.Context) (err error) {
	for _, sibling := range a.Siblings {
		if _, err := sibling.Restore(c, a.core.Siblings.Apply); err != nil {
			return err
		}
	}
	a.ledger, err = a.Ledger.Restore(c, a.core.Apply)
	if err != nil {
		return err
	}
	id := a.Campaign.Id
	a.journal = a.Bus.Journal(id, messages.SchedulerJournal, a.core.Apply)
	if err := a.Lease.TakeOver(c, a.journal); err != nil {
		return err
	}
	a.others = []*bus.Journal{
		a.Bus.Journal(messages.EveryCampaign, messages.LibraryJournal, a.core.Apply),
		a.Bus.Journal(id, messages.AsideJournal, a.core.Apply),
		a.Bus.Journal(id, messages.MinimiserJournal, a.core.Apply),
	}
	return a.readOthers(c)
}

func (a *actor) readOthers(c *mailbox.Context) error {
	for _, journal := range a.others {
		if err := journal.CatchUp(c); err != nil {
			return err
		}
	}
	return nil
}

func (a *actor) learn(c *mailbox.Context, runs []*messages.RunJudged) error {
	for _, judged := range runs {
		if err := judged.Leads.Unpack(); err != nil {
			return err
		}
		if a.core.ExploresWindow(judged.Request.RunId) {
			c.TellParent(WindowExplored{judged})
		}
		if err := a.recordAll(c, a.core.Learn(judged, time.Now())); err != nil {
			return err
		}
	}
	if err := c.Retry(func() error { return a.journal.Sync(c) }); err != nil {
		return err
	}
	// Not at once: if planning failed, these runs would come again and be blamed for it.
	c.Send(c.Self(), planDue{})
	return nil
}

// recordAll takes events that the core gives only once, so it is each write that waits out an outage.
func (a *actor) recordAll(c *mailbox.Context, events []*messages.Event) error {
	for _, event := range events {
		if err := c.Retry(func() error { return a.record(c, event) }); err != nil {
			return err
		}
	}
	return nil
}

func (a *actor) record(c *mailbox.Context, event *messages.Event) error {
	if event.GetRaceMinimised() != nil {
		return a.Bus.Record(c, a.Campaign.Id, messages.MinimiserJournal, event)
	}
	return a.journal.Write(c, event)
}

func (a *actor) plan(c *mailbox.Context) error {
	if err := a.recordAll(c, a.core.Expire(time.Now())); err != nil {
		return err
	}
	// This is asked before the ledger is read, or its last predictions could be missed.
	wasDone := a.core.Done() && a.Queues.Drained(c, queues.Ledger)
	window, err := a.window(c)
	if err != nil {
		return err
	}
	if err := a.ledger.CatchUp(c); err != nil {
		return err
	}
	progress := a.core.Progress()
	c.TellParent(progress)
	if wasDone && a.core.Done() || progress.Found != nil {
		c.TellParent(Exhausted{})
	}
	if err := a.journal.Append(c, a.core.Reserve(window)...); err != nil {
		return err
	}
	for _, request := range a.core.Plan(window, time.Now()) {
		a.unsent = append(a.unsent, bus.RunEvent{Run: request.RunId, Event: request})
	}
	if _, err := a.Bus.PublishAll(c, a.Campaign.Id, messages.Requested, a.unsent); err != nil {
		return err
	}
	a.unsent = nil
	return nil
}

// window is how many runs may be in flight. It makes the VMs wait for the archiver, which gives no answer to count.
func (a *actor) window(c *mailbox.Context) (int, error) {
	vms := int(a.capacity)
	archive, err := a.Queues[queues.Archiver].Progress(c)
	switch {
	case err != nil || archive.Backlog > unarchivedRuns*vms:
		return 0, err
	case a.core.Gathers():
		requests, err := a.Queues[queues.Executor].Progress(c)
		return min(a.core.InFlight()+max(queuedRuns*vms-requests.Waiting, 0), flyingRuns*vms), err
	case a.core.Answered() >= firstRuns:
		return queuedRuns * vms, nil
	case a.Queues.Drained(c, queues.Ledger):
		return vms, nil
	default:
		return 0, nil
	}
}

// save has nothing to keep for one program, which does not evolve.
func (a *actor) save(c *mailbox.Context) error {
	if a.core.Answered() == a.saved || a.Campaign.Program != nil {
		return nil
	}
	if err := a.journal.Append(c, a.core.Save()); err != nil {
		return err
	}
	a.saved = a.core.Answered()
	return nil
}

func (a *actor) finish(c *mailbox.Context) error {
	if err := errors.Join(a.ledger.CatchUp(c), a.readOthers(c), a.save(c)); err != nil {
		return err
	}
	c.TellParent(a.core.Progress())
	c.TellParent(Finished{})
	return nil
}
