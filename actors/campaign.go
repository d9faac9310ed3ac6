// Package actors runs campaigns. Its actors are thin shells that connect the
// other packages, and between them there are only messages on JetStream.
package actors

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/actors/internal/merger"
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
	Empty    bool                 // a new campaign starts with no seeds but those that were imported
	Siblings []*messages.Campaign // other profiles of the same kernel, whose findings are read with this one's

	VMs      int
	Seed     uint64
	Repeats  int                // how many schedules to try a campaign's one program under
	Schedule *messages.Schedule // if set, the first of them
	For      time.Duration      // 0 for no limit
	MaxRuns  int                // likewise; it is looked at once a second, so a few more may run
	MaxDisk  uint64             // bytes

	Report func(Status)      // called about once a second
	Warn   func(line string) // called from any goroutine
}

// campaign is what all the actors of one campaign share. It holds no state of theirs.
type campaign struct {
	Options
	siblings siblings
	queues   queues
	board    board
	end      context.CancelCauseFunc
}

// siblings is what Options.Siblings had found when the campaign started. It never changes.
type siblings struct {
	merger merger.Merger
	ledger ledger.Ledger
}

type queues struct{ executor, checker, merger, ledger, archiver, scheduler, projector *storage.Queue }

// ID is the campaign's id.
func (o Options) ID() string { return o.Identity.Id }

// window keeps two runs queued for each VM, beside the one that it is on.
func (c *campaign) window() int { return 3 * c.VMs }

func (c *campaign) journal(topic messages.Topic, apply func(*messages.Event)) *storage.Journal {
	return c.Store.Journal(c.ID(), topic, apply)
}

// Run starts or resumes a campaign. It returns when the time is up, ctx is
// cancelled, or the campaign's one program is explored, and the runs that had
// finished are checked and stored.
func Run(ctx context.Context, o Options) (Status, error) {
	release, err := o.Store.Coordinate(o.ID())
	if err != nil {
		return Status{}, err
	}
	defer release()
	c := &campaign{Options: o}
	if err := errors.Join(c.openQueues(ctx), c.begin(ctx), c.readSiblings(ctx)); err != nil {
		return Status{}, err
	}
	status, err := c.run(ctx)
	if err != nil && o.Store.Lost() {
		err = fmt.Errorf("the work folder's servers ended (%w): run the command again, and it resumes", err)
	}
	return status, err
}

func (c *campaign) run(interrupt context.Context) (Status, error) {
	// Only the VMs stop at once. The later stages go on until they are drained.
	ctx := context.WithoutCancel(interrupt)
	running, end := context.WithCancelCause(interrupt)
	failed, fail := context.WithCancelCause(ctx)
	defer fail(nil)
	giveUp := func(err error) { fail(err); end(err) }
	c.end, c.board.started = end, time.Now()
	if c.For > 0 {
		defer time.AfterFunc(c.For, func() { end(errFinished) }).Stop()
	}

	helpers := (c.VMs + 1) / 2 // checking and storing a run each take less than half as long as running it
	stopStages := supervise(ctx, []role{
		{"scheduler", 1, c.newScheduler},
		{"checker", helpers, c.newChecker},
		{"merger", 1, c.newMerger},
		{"ledger", 1, c.newLedger},
		{"archiver", helpers, c.newArchiver},
		{"projector", 1, c.newProjector},
	}, c.Warn, giveUp)
	stopVMs := supervise(ctx, []role{{"executor", c.VMs, c.newExecutor}}, c.Warn, giveUp)

	for running.Err() == nil {
		select {
		case <-time.After(time.Second):
			status := c.board.read()
			if c.Report(status); c.MaxRuns > 0 && status.Runs >= c.MaxRuns {
				end(errFinished)
			}
		case <-running.Done():
		}
	}
	stopVMs()
	q := c.queues
	for failed.Err() == nil && !c.drained(ctx, q.checker, q.merger, q.ledger, q.archiver, q.scheduler) {
		time.Sleep(20 * time.Millisecond)
	}
	stopStages()
	if err := context.Cause(failed); err != nil {
		return c.board.read(), err
	}
	return c.board.read(), c.Store.CatchUpProjections(ctx)
}

// drained takes the queues in the order in which they feed each other.
func (c *campaign) drained(ctx context.Context, queues ...*storage.Queue) bool {
	return !slices.ContainsFunc(queues, func(q *storage.Queue) bool {
		progress, err := q.Progress(ctx)
		return err != nil || progress.Backlog > 0
	})
}

// openQueues comes before any actor starts: an event that has no queue is dropped.
func (c *campaign) openQueues(ctx context.Context) (err error) {
	open := func(name string, topic messages.Topic) *storage.Queue {
		queue, openErr := c.Store.Queue(ctx, c.ID(), name, topic)
		err = errors.Join(err, openErr)
		return queue
	}
	projector, err := c.Store.ProjectionQueue(ctx)
	c.queues = queues{
		executor: open("executor", messages.Requested), checker: open("checker", messages.Finished),
		merger: open("merger", messages.Analysed), ledger: open("ledger", messages.Analysed), archiver: open("archiver", messages.Analysed),
		scheduler: open("scheduler", messages.Judged), projector: projector,
	}
	return err
}

func (c *campaign) readSiblings(ctx context.Context) (err error) {
	for _, sibling := range c.Siblings {
		err = errors.Join(err, catchUp(ctx,
			c.Store.Journal(sibling.Id, messages.MergerJournal, c.siblings.merger.Apply),
			c.Store.Journal(sibling.Id, messages.LedgerJournal, c.siblings.ledger.Apply)))
	}
	return err
}
