// Package executor is the actor that owns one VM, and turns each RunRequested into a RunFinished and a trace.
package executor

import (
	"context"
	"errors"

	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/actors/tracecache"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

// Ran tells the parent of each run.
type Ran struct{}

// Config is what an executor is told as it starts.
type Config struct {
	Campaign *messages.Campaign
	Machine  *vmhost.Machine
	Bus      *bus.Bus
	Queue    *bus.Queue
	Traces   tracecache.Client
}

// New returns an executor that has no VM yet.
func (config Config) New() mailbox.Actor { return &executor{Config: config} }

type executor struct {
	Config
	vm *vmhost.VM
}

func (e *executor) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case mailbox.Started:
		return e.start(c)
	case mailbox.Batch[*messages.RunRequested]:
		return e.execute(c, message.Messages[0])
	case mailbox.Stopped:
		if e.vm != nil {
			e.vm.Close()
		}
	}
	return nil
}

func (e *executor) start(c *mailbox.Context) (err error) {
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

func (e *executor) execute(c *mailbox.Context, request *messages.RunRequested) error {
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
	return e.publish(c, finished, t)
}

// publish leaves its blocks on the bus even if another attempt was first, since
// after an outage that other one may be this one. They go with the winner's.
func (e *executor) publish(c *mailbox.Context, finished *messages.RunFinished, t trace.Trace) error {
	// The run is paid for, so it is published even if we are told to stop.
	anyway, run := context.WithoutCancel(c), finished.Request.RunId
	err := c.Retry(func() (err error) {
		finished.TraceBlocks, err = e.Bus.PutTrace(anyway, e.Campaign.Id, run, t)
		return err
	})
	if err != nil {
		return err
	}
	e.Traces.Put(c, finished, t)
	return c.Retry(func() error {
		_, err := e.Bus.Publish(anyway, e.Campaign.Id, messages.Finished, run, finished)
		return err
	})
}
