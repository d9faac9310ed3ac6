// Package mailbox runs fsrace's actors on Proto.Actor. It feeds their mailboxes from
// JetStream and from timers, waits out outages for them, and restarts those that fail.
package mailbox

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/scheduler"
)

// An Actor handles one message at a time, and owns its state. If it returns an error for an outage, it gets the
// same message again until the service is back. After any other error it is made anew, from its journals, so
// nothing that the failure left half done survives.
type Actor interface {
	Receive(c *Context) error
}

// The messages that every actor gets.
type (
	// Started comes first.
	Started struct{}
	// Stopped comes last, after a failure too.
	Stopped struct{}
	// ChildStopped says that a child is gone for good. Err is nil if it was told to stop.
	ChildStopped struct {
		Child *Child
		Err   error
	}
)

// A Context is one message's delivery to an actor. As a context.Context, it ends when the actor is to stop.
type Context struct {
	context.Context
	Message any

	shell *shell
	proto actor.Context
}

// An Address is where an actor gets its messages, through all its restarts.
type Address = *actor.PID

// Self is the actor's own address.
func (c *Context) Self() Address { return c.proto.Self() }

// Send does not wait. The sender gives up what the message points to, or else nobody may change that.
func (c *Context) Send(to Address, message any) { c.proto.Send(to, message) }

// TellParent sends a message to the actor that spawned this one.
func (c *Context) TellParent(message any) { c.Send(c.proto.Parent(), message) }

// A timer is a message that an actor has set for itself.
type timer struct {
	incarnation int
	message     any
	interval    time.Duration // 0 if it comes once
}

// After sends the actor a message later, unless it has been restarted by then.
func (c *Context) After(delay time.Duration, message any) {
	c.set(delay, timer{c.shell.incarnation, message, 0})
}

// Every sends the actor a message now, and again an interval after it has handled each. So they never pile up.
func (c *Context) Every(interval time.Duration, message any) {
	c.Send(c.Self(), timer{c.shell.incarnation, message, interval})
}

func (c *Context) set(delay time.Duration, t timer) {
	scheduler.NewTimerScheduler(c.proto.ActorSystem().Root).SendOnce(delay, c.Self(), t)
}

// When sends the actor a message once a context has ended.
func (c *Context) When(ended context.Context, message any) {
	root, self := c.proto.ActorSystem().Root, c.Self()
	stop := context.AfterFunc(ended, func() { root.Send(self, message) })
	context.AfterFunc(c.Context, func() { stop() })
}

// Warn tells the user something.
func (c *Context) Warn(line string) { c.Send(c.shell.notifier, warning(line)) }

// Retry waits out an outage for one step, in an actor that cannot handle its whole message again.
func (c *Context) Retry(try func() error) error {
	return retry(c, func(note outageNote) { c.Send(c.shell.notifier, note) }, try)
}
