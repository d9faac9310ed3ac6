// Package actors runs campaigns. Its actors are thin shells that connect the
// other packages, and between them there are only messages on JetStream.
package actors

import (
	"context"
	"errors"
	"fmt"
	"runtime"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// Options say which campaign to run, and how.
type Options struct {
	Identity *messages.Campaign
	Store    *storage.Store
	Machine  *vmhost.Machine
	Sites    *messages.SiteTable

	Policy   corpus.Policy
	Focus    *analysis.Focus      // if set, runs are steered toward it, and only its races are confirmed
	Empty    bool                 // a new campaign starts with no seeds but those that were imported
	Siblings []*messages.Campaign // other profiles of the same kernel, whose findings are read with this one's

	VMs        int  // on this host; workers may lend more
	Share      bool // put the machine on the bus at once, and not only when a worker comes
	Seed       uint64
	Repeats    int                // how many schedules to try a campaign's one program under
	Schedule   *messages.Schedule // if set, the first of them
	For        time.Duration      // 0 for no limit
	MaxRuns    int                // likewise; it is looked at once a second, so a few more may run
	MaxDisk    uint64             // bytes
	MaxRecords uint64             // how far to follow a workload; 0 for as far as the guest can count

	Report func(Status)              // called about once a second
	Warn   func(line string)         // called from any goroutine
	Window func(*messages.RunJudged) // if set, called with each window that explores a workload, in order
}

// campaign is what all the actors of a coordinator share. It holds no state of theirs.
type campaign struct {
	Options
	*post
	crew   *crew
	lease  *lease
	queues queues
	board  board
	end    context.CancelCauseFunc
}

type queues struct{ merger, ledger, archiver, scheduler, recorder, projector *storage.Queue }

// runQueues names all those that a campaign has on the stream of runs.
var runQueues = []string{"executor", "checker", "merger", "ledger", "archiver", "scheduler", "recorder"}

// Another database's projector that has been silent for this long has most likely gone with its database.
const projectorLife = 7 * 24 * time.Hour

// A service that is away at the end is not waited for any longer than this.
const drainLimit = 2 * time.Minute

// ID is the campaign's id.
func (o Options) ID() string { return o.Identity.Id }

func (c *campaign) journal(topic messages.Topic, apply func(*messages.Event)) *storage.Journal {
	return c.Store.Journal(c.ID(), topic, apply)
}

func (c *campaign) siblingIDs() (ids []string) {
	for _, sibling := range c.Siblings {
		ids = append(ids, sibling.Id)
	}
	return ids
}

// Run starts or resumes a campaign. It returns when the time is up, ctx is
// cancelled, or the campaign's one program is explored, and the runs that had
// finished are checked and stored.
func Run(ctx context.Context, o Options) (_ Status, err error) {
	c := &campaign{Options: o, post: newPost(o.Warn)}
	c.crew = &crew{post: c.post, bus: o.Store.Bus, identity: o.Identity, machine: o.Machine, sites: o.Sites, seed: o.Seed, ran: func() {}}
	c.board.update(func(s *Status) { s.VMs = o.VMs })
	defer func() {
		if err != nil && o.Store.Lost() {
			err = fmt.Errorf("%w: run the command again, and it resumes", storage.ErrLost)
		}
	}()
	served, unwatch := o.Store.Watch(ctx)
	defer unwatch()
	if c.lease, err = c.awaitLease(served); err != nil {
		return Status{}, err
	}
	defer c.lease.release()
	if err := c.endure(served, func() error { return c.open(served) }); err != nil {
		return Status{}, errors.Join(ctx.Err(), err)
	}
	return c.run(ctx)
}

// open comes before any actor starts: an event that has no queue is dropped.
func (c *campaign) open(ctx context.Context) error {
	if err := c.openQueues(ctx); err != nil {
		return err
	}
	return errors.Join(c.begin(ctx), c.crew.open(ctx, c.siblingIDs()))
}

func (c *campaign) openQueues(ctx context.Context) (err error) {
	open := func(name string, topic messages.Topic) (queue *storage.Queue) {
		if err == nil {
			queue, err = c.Store.Queue(ctx, c.ID(), name, topic)
		}
		return queue
	}
	if c.queues.ledger, err = c.ledgerQueue(ctx); err == nil {
		c.queues.projector, err = c.Store.ProjectionQueue(ctx)
	}
	c.queues.merger, c.queues.archiver = open("merger", messages.Analysed), open("archiver", messages.Analysed)
	c.queues.scheduler, c.queues.recorder = open("scheduler", messages.Judged), open("recorder", messages.Failed)
	return err
}

func (c *campaign) roles() []role {
	return []role{
		{"scheduler", 1, c.newScheduler},
		c.crew.checkers(c.VMs),
		{"merger", 1, c.newMerger},
		{"ledger", 1, c.newLedger},
		// Storing a run takes less than half as long as running it, and workers' runs are stored here too.
		{"archiver", max((c.VMs+1)/2, min(runtime.NumCPU()/2, 16), 1), c.newArchiver},
		{"recorder", 1, c.newRecorder},
		{"projector", 1, c.newProjector},
		{"herald", 1, every(time.Second, c.announce)},
		{"supplier", 1, every(250*time.Millisecond, c.supply)},
		{"steward", 1, c.newSteward},
		{"janitor", 1, every(20*time.Second, c.tidy)},
	}
}

func (c *campaign) run(interrupt context.Context) (Status, error) {
	// Only the VMs stop at once. The later stages go on until they are drained.
	ctx := context.WithoutCancel(interrupt)
	running, end := context.WithCancelCause(interrupt)
	failed, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	giveUp := func(err error) { fail(err); end(err) }
	c.end = end
	c.board.start()
	if c.For > 0 {
		defer time.AfterFunc(c.For, func() { end(errFinished) }).Stop()
	}
	served, unwatch := c.Store.Watch(ctx)
	defer unwatch()
	defer context.AfterFunc(served, func() { giveUp(storage.ErrLost) })()

	stopStages := supervise(ctx, c.post, giveUp, c.roles()...)
	stopVMs := supervise(ctx, c.post, giveUp, c.crew.executors(c.VMs))
	for sleep(running, time.Second); running.Err() == nil; sleep(running, time.Second) {
		status := c.board.read()
		if c.Report(status); c.MaxRuns > 0 && status.Runs >= c.MaxRuns {
			end(errFinished)
		}
	}
	c.board.update(func(s *Status) { s.ending = true })
	stopVMs()
	// The workers take their checkers with them, and may leave a run unchecked.
	stopSpare := supervise(ctx, c.post, giveUp, c.crew.checkers(1-min(c.VMs, 1)))
	err := c.drain(failed)
	stopSpare()
	if stopStages(); err == nil {
		err = errors.Join(c.storeBlocks(ctx), c.Store.CatchUpProjections(ctx))
	}
	if err == nil {
		c.sweepQueues(ctx)
	}
	return c.board.read(), err
}

// sweepQueues may fail, since the next campaign that ends sweeps for this one too.
func (c *campaign) sweepQueues(ctx context.Context) {
	err := errors.Join(
		c.Store.SweepQueues(ctx, c.lease.entry(), runQueues),
		c.queues.projector.SweepSiblings(ctx, time.Now().Add(-projectorLife)))
	if err != nil {
		c.Warn(fmt.Sprintf("some queues that are no longer needed stay on the bus for now: %v", err))
	}
}

// drain waits for the workers to leave, and for every run that has finished to be stored.
func (c *campaign) drain(failed context.Context) error {
	ctx, cancel := context.WithTimeoutCause(failed, drainLimit,
		errors.New("the last runs are on the bus, and not stored yet: they will be when the campaign resumes"))
	defer cancel()
	q := c.queues
	stages := []*storage.Queue{c.crew.finished, q.recorder, q.merger, q.ledger, q.archiver, q.scheduler}
	for ctx.Err() == nil && (c.board.read().VMs > c.VMs || !c.drained(ctx, stages...)) {
		sleep(ctx, 20*time.Millisecond)
	}
	return context.Cause(ctx)
}

// drained takes the queues in the order in which they feed each other.
func (c *campaign) drained(ctx context.Context, queues ...*storage.Queue) bool {
	return !slices.ContainsFunc(queues, func(q *storage.Queue) bool {
		progress, err := q.Progress(ctx)
		return err != nil || progress.Backlog > 0
	})
}
