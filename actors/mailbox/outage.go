package mailbox

import (
	"context"
	"fmt"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/cenkalti/backoff/v5"

	"github.com/fsrace/fsrace/storage/outage"
)

const reminderInterval = 30 * time.Second

// Retry tries again for as long as a service is away, and keeps the user told. It is for code that is no actor.
func Retry(ctx context.Context, warn func(line string), try func() error) error {
	return retry(ctx, (&notifier{warn: warn}).note, try)
}

func retry(ctx context.Context, tell func(outageNote), try func() error) error {
	err := try()
	if !outage.Is(err) || ctx.Err() != nil {
		return err
	}
	tell(outageNote{waiters: +1, cause: err})
	pauses := backoff.ExponentialBackOff{
		InitialInterval: 50 * time.Millisecond, Multiplier: 2, MaxInterval: time.Second,
	}
	for outage.Is(err) && ctx.Err() == nil {
		tell(outageNote{cause: err})
		select {
		case <-ctx.Done():
		case <-time.After(pauses.NextBackOff()):
			err = try()
		}
	}
	tell(outageNote{waiters: -1, cause: ctx.Err()})
	return err
}

// An outageNote says that an actor has begun to wait, still waits, or has ceased to.
type outageNote struct {
	waiters int   // by how many they change
	cause   error // nil if the service is back
}

type warning string

// A notifier is the actor that speaks to the user, and does so once for all who wait.
type notifier struct {
	warn     func(line string)
	waiters  int
	reminded time.Time
}

// Receive makes a notifier an actor.Actor.
func (n *notifier) Receive(c actor.Context) {
	switch message := c.Message().(type) {
	case warning:
		n.warn(string(message))
	case outageNote:
		n.note(message)
	}
}

func (n *notifier) note(note outageNote) {
	n.waiters += note.waiters
	switch {
	case note.waiters == 0 && time.Since(n.reminded) > reminderInterval:
		n.warn(fmt.Sprintf("waiting for a service, and losing nothing meanwhile: %v", note.cause))
		n.reminded = time.Now()
	case n.waiters == 0 && note.cause == nil:
		n.warn("the service is back")
		n.reminded = time.Time{}
	}
}
