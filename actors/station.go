package actors

import (
	"context"
	"time"

	"github.com/asynkron/protoactor-go/actor"
)

// pollWait bounds how long an actor takes to notice that it is to stop.
const pollWait = 250 * time.Millisecond

// A behaviour is what one actor does. It is made anew at every restart, from
// its journals, so nothing that a failure left half done survives.
type behaviour interface {
	// step handles what arrives within about pollWait.
	step(ctx context.Context) error
}

// A station is the Proto.Actor shell around a behaviour. It pulls its work from
// JetStream a step at a time, so its mailbox never holds more than one message,
// and work that it has not begun stays free for others.
type station struct {
	ctx       context.Context
	post      *post
	open      func(context.Context) (behaviour, error)
	behaviour behaviour
}

type poll struct{}

// A failure is an error on its way to the supervisor. Proto.Actor knows of no
// other way to fail than a panic. Any other panic is a bug of ours.
type failure struct{ error }

func (s *station) Receive(c actor.Context) {
	var err error
	switch c.Message().(type) {
	case *actor.Started:
		err = s.post.endure(s.ctx, func() (err error) {
			s.behaviour, err = s.open(s.ctx)
			return err
		})
	case poll:
		err = s.post.endure(s.ctx, func() error { return s.behaviour.step(s.ctx) })
	case *actor.Restarting, *actor.Stopping:
		if closer, ok := s.behaviour.(interface{ close() }); ok {
			closer.close()
		}
		return
	default:
		return
	}
	if s.ctx.Err() != nil {
		return
	}
	if err != nil {
		panic(failure{err})
	}
	c.Send(c.Self(), poll{})
}
