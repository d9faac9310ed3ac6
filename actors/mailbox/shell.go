package mailbox

import (
	"context"
	"fmt"
	"runtime/debug"

	"github.com/asynkron/protoactor-go/actor"
)

// A shell is the Proto.Actor actor around an Actor. It outlasts that one's restarts.
type shell struct {
	ctx      context.Context
	produce  func() Actor
	notifier Address
	end      func(error) // only the root has one

	self        Address
	actor       Actor // nil between two incarnations
	incarnation int
	children    map[string]*Child // by their ids
	failures    map[string]int    // by delivery
}

func newShell(ctx context.Context, notifier Address, produce func() Actor) *shell {
	return &shell{
		ctx: ctx, produce: produce, notifier: notifier, children: map[string]*Child{}, failures: map[string]int{},
	}
}

func (s *shell) props() *actor.Props {
	return actor.PropsFromProducer(func() actor.Actor { return s })
}

// A failure is an error on its way to the supervisor. Proto.Actor knows of no other way to fail than a panic.
type failure struct{ error }

// Receive makes a shell an actor.Actor.
func (s *shell) Receive(proto actor.Context) {
	c := &Context{Context: s.ctx, shell: s, proto: proto}
	err := s.dispatch(c, proto.Message())
	switch {
	case err == nil || s.ctx.Err() != nil:
	case s.end != nil:
		s.end(err)
	default:
		panic(failure{err})
	}
}

func (s *shell) dispatch(c *Context, message any) error {
	switch message := message.(type) {
	case *actor.Started:
		return s.start(c)
	case *actor.Restarting, *actor.Stopping:
		s.stop(c)
		return nil
	case *actor.Terminated:
		return s.noteStopped(c, message.Who)
	case *actor.Stopped:
		return nil
	case restartChild:
		s.restart(message)
		return nil
	case timer:
		return s.ring(c, message)
	case fetched:
		return s.deliver(c, message)
	default:
		return s.handle(c, message)
	}
}

// start makes the actor anew after an outage too, so that its start need not bear being repeated.
func (s *shell) start(c *Context) error {
	s.self = c.Self()
	c.Message = Started{}
	return c.Retry(func() error {
		s.stop(c)
		s.actor = s.produce()
		return s.call(c)
	})
}

func (s *shell) stop(c *Context) {
	if s.actor != nil {
		last := *c
		last.Message = Stopped{}
		_ = s.call(&last) // there is nothing left to restart
	}
	s.actor = nil
	s.incarnation++
	// Proto.Actor waits for the children, and only the end of its context interrupts one.
	for _, child := range s.children {
		c.Stop(child)
	}
}

func (s *shell) ring(c *Context, t timer) error {
	if t.incarnation != s.incarnation {
		return nil
	}
	err := s.handle(c, t.message)
	if t.interval > 0 && s.ctx.Err() == nil {
		c.set(t.interval, t)
	}
	return err
}

func (s *shell) handle(c *Context, message any) error {
	if s.actor == nil || s.ctx.Err() != nil {
		return nil
	}
	c.Message = message
	return c.Retry(func() error { return s.call(c) })
}

// call makes an error of a panic, which a message can cause as well as any other failure.
func (s *shell) call(c *Context) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = fmt.Errorf("a bug in fsrace: %v\n%s", reason, debug.Stack())
		}
	}()
	return s.actor.Receive(c)
}
