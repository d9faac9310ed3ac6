// Package executor is the actor that owns one VM. It makes a run, checks its trace and stores that, and only then
// answers on the bus. So a trace stays on its host until it goes to ClickHouse, and a run that is cut short is made again.
package executor

import (
	"errors"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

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
	pending []pending
}

type requestBatch = mailbox.Batch[*messages.RunRequested] // of one

func (e *executor) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return e.start(c)
	case requestBatch:
		return e.execute(c, message)
	case handInDue:
		if len(e.pending) > 0 && e.pending[0].RunAnalysed == message.run {
			return e.handIn(c)
		}
	case mailbox.Stopped:
		if e.vm != nil {
			e.vm.Close()
		}
		return e.handIn(c)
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
	e.consume(c)
	return nil
}

func (e *executor) consume(c *mailbox.Context) {
	feed := mailbox.OneByOne(e.Queue)
	feed.Defers = true
	mailbox.Consume[*messages.RunRequested](c, feed)
}

func (e *executor) execute(c *mailbox.Context, batch requestBatch) error {
	request := batch.Messages[0]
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
	return e.take(c, batch, finished, t)
}
