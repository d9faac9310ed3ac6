package actortest

import (
	"context"
	"errors"
	"sync"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/mailbox"
)

// Func makes an actor of a function.
type Func func(c *mailbox.Context) error

// Receive calls the function.
func (f Func) Receive(c *mailbox.Context) error { return f(c) }

// A Parent is the root actor above the one that is tested. It keeps what it is told for the test.
type Parent struct {
	Warnings chan string
	Stop     func() // waits until every actor has stopped

	child    *mailbox.Child
	heard    chan any
	commands chan func(*mailbox.Context)
}

// Spawn runs an actor until the test ends.
func Spawn(t *testing.T, produce func() mailbox.Actor) *Parent {
	const room = 1 << 14
	p := &Parent{
		Warnings: make(chan string, room), heard: make(chan any, room),
		commands: make(chan func(*mailbox.Context), room),
	}
	p.commands <- func(c *mailbox.Context) { p.child = c.Spawn("actor", produce) }
	ctx, cancel := context.WithCancel(context.Background())
	ended := make(chan error)
	go func() { ended <- mailbox.Run(ctx, func(line string) { p.Warnings <- line }, Func(p.receive)) }()
	p.Stop = sync.OnceFunc(func() {
		cancel()
		if err := <-ended; !errors.Is(err, context.Canceled) {
			t.Errorf("the parent has failed: %v", err)
		}
	})
	t.Cleanup(p.Stop)
	return p
}

type commandsDue struct{}

func (p *Parent) receive(c *mailbox.Context) error {
	switch c.Message.(type) {
	case mailbox.Started:
		c.Every(5*time.Millisecond, commandsDue{})
	case commandsDue:
		for len(p.commands) > 0 {
			command := <-p.commands
			command(c)
		}
	default:
		p.heard <- c.Message
	}
	return nil
}

// Send sends the actor a message.
func (p *Parent) Send(message any) {
	p.commands <- func(c *mailbox.Context) { c.Send(p.child.Address, message) }
}

// StopChild tells the actor to stop.
func (p *Parent) StopChild() { p.commands <- func(c *mailbox.Context) { c.Stop(p.child) } }

// Hear waits for a parent's next message of a type, and drops those before it.
func Hear[M any](t *testing.T, p *Parent) M {
	t.Helper()
	return HearThat(t, p, func(M) bool { return true })
}

// HearThat is Hear for a message that is wanted.
func HearThat[M any](t *testing.T, p *Parent, wanted func(M) bool) (message M) {
	t.Helper()
	timeout := time.After(Patience)
	for {
		select {
		case heard := <-p.heard:
			if message, is := heard.(M); is && wanted(message) {
				return message
			}
		case <-timeout:
			for len(p.Warnings) > 0 {
				t.Log(<-p.Warnings)
			}
			t.Fatalf("waited in vain for a %T", message)
		}
	}
}
