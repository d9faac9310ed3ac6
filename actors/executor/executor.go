// Package executor is the actor that owns one VM. It makes a run, checks its trace and stores that, and only then
// answers on the bus. So a trace stays on its host until it goes to ClickHouse, and a run that is cut short is made again.
package executor

import (
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

// An executor that is to stop waits no longer than this for a server that hangs.
const grace = time.Minute

// Ran tells the parent of each run.
type Ran struct{}

// Config is what an executor is told as it starts.
type Config struct {
	checker.Config
	Machine *vmhost.Machine
	Bus     *bus.Bus
	Queue   *bus.Queue
	DB      *db.DB // if nil, traces go over the bus to the coordinator's archivers
}

// New returns an executor that has no VM yet.
func (config Config) New() mailbox.Actor {
	return &executor{Config: config, traces: archiver.NewTraceWriter(config.DB, config.Campaign.Id, config.Sites)}
}

type executor struct {
	Config
	vm      *vmhost.VM
	checker *checker.Checker
	traces  *archiver.TraceWriter
}

func (e *executor) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return e.start(c)
	case mailbox.Batch[*messages.RunRequested]:
		return e.execute(c, message.Messages[0], message.Repeated)
	case mailbox.Stopped:
		if e.vm != nil {
			e.vm.Close()
		}
	}
	return nil
}

func (e *executor) start(c *mailbox.Context) (err error) {
	e.checker, err = e.NewChecker(c)
	if err != nil {
		return err
	}
	e.vm, err = e.Machine.Start(c)
	if err != nil {
		return err
	}
	if !e.Machine.Repeats() {
		c.Warn("runs do not repeat under this QEMU, so few races will be confirmed or replay: " +
			"the manual names those that work")
	} else if !e.vm.FastReset() {
		c.Warn("the fast reset failed its check with this QEMU, so runs use the plain one, which is slower")
	}
	mailbox.Consume[*messages.RunRequested](c, mailbox.OneByOne(e.Queue))
	return nil
}

func (e *executor) execute(c *mailbox.Context, request *messages.RunRequested, repeated bool) error {
	finished, t, err := runner.Run(c, e.vm, request)
	// An image that does not mount, or a user's one program that cannot run, is the end of the campaign.
	if errors.Is(err, vmhost.ErrBadTarget) || errors.Is(err, vmhost.ErrBadRun) && e.Campaign.Program != nil {
		return mailbox.Fatal(err)
	}
	if err != nil {
		return err
	}
	if finished.Window != nil && request.Purpose() != messages.Explore {
		finished.Window.Output = nil
	}
	c.TellParent(Ran{})
	return e.handIn(c, finished, t, repeated)
}

// handIn goes on for a while even if we are told to stop, since the run is paid for.
func (e *executor) handIn(c *mailbox.Context, finished *messages.RunFinished, t trace.Trace, repeated bool) error {
	anyway, giveUp := context.WithCancel(context.WithoutCancel(c))
	defer giveUp()
	defer context.AfterFunc(c, func() { time.AfterFunc(grace, giveUp) })()

	var run archiver.Checked
	err := c.Retry(func() (err error) {
		run, err = e.check(anyway, finished, t)
		return err
	})
	if err != nil {
		return err
	}
	err = c.Retry(func() error {
		err := e.store(anyway, run, repeated)
		repeated = true
		return err
	})
	if err != nil {
		return err
	}
	return c.Retry(func() error { return e.publish(anyway, run.RunAnalysed) })
}

func (e *executor) check(ctx context.Context, finished *messages.RunFinished, t trace.Trace) (archiver.Checked, error) {
	analysed, indexed, err := e.checker.Check(ctx, finished, t)
	return archiver.Checked{RunAnalysed: analysed, Trace: t, Index: func() *index.Run { return indexed }}, err
}

// store leaves its blocks on the bus even if another attempt was first, since
// after an outage that other one may be this one. They go with the winner's.
func (e *executor) store(ctx context.Context, run archiver.Checked, repeated bool) (err error) {
	if e.DB != nil {
		return e.traces.Write(ctx, run, repeated)
	}
	run.Run.TraceBlocks, err = e.Bus.PutTrace(ctx, e.Campaign.Id, run.Run.Request.RunId, run.Trace)
	return err
}

// publish announces the run's end for users alone. Our own actors read its analysis.
func (e *executor) publish(ctx context.Context, analysed *messages.RunAnalysed) error {
	id := analysed.Run.Request.RunId
	if _, err := e.Bus.Publish(ctx, e.Campaign.Id, messages.Finished, id, analysed.Run); err != nil {
		return err
	}
	_, err := e.Bus.Publish(ctx, e.Campaign.Id, messages.Analysed, id, analysed)
	return err
}
