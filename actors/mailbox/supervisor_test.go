package mailbox_test

import (
	"context"
	"errors"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/storage/outage"
)

func TestMain(m *testing.M) { actortest.Main(m) }

var errBroken = errors.New("broken")

// A counter tells its parent how many strings it has had. It fails with each error that it is sent.
type counter struct {
	n     int
	stops *atomic.Int32
}

func (k *counter) Receive(c *mailbox.Context) error {
	switch message := c.Message.(type) {
	case string:
		k.n++
		c.TellParent(k.n)
	case error:
		return message
	case mailbox.Stopped:
		k.stops.Add(1)
	}
	return nil
}

func spawn(t *testing.T, receive actortest.Func) *actortest.Parent {
	return actortest.Spawn(t, func() mailbox.Actor { return receive })
}

func TestAnActorThatFailsStartsFromScratchAndLosesNoMessage(t *testing.T) {
	var stops atomic.Int32
	parent := actortest.Spawn(t, func() mailbox.Actor { return &counter{stops: &stops} })
	for _, message := range []any{"a", "b", errBroken, "c"} {
		parent.Send(message)
	}
	for _, want := range []int{1, 2, 1} {
		if got := actortest.Hear[int](t, parent); got != want {
			t.Errorf("got %d, want %d", got, want)
		}
	}
	if got := actortest.Receive(t, parent.Warnings); got != "restarting the actor: broken" {
		t.Errorf("the warning is: %s", got)
	}
	parent.Stop()
	if stops.Load() != 2 {
		t.Errorf("%d of 2 incarnations were told that they stop", stops.Load())
	}
}

func TestARestartIsGivenUpWhenItCuresNothing(t *testing.T) {
	t.Parallel()
	for failure, want := range map[error]int32{errBroken: 10, mailbox.Fatal(errBroken): 1} {
		var starts atomic.Int32
		parent := spawn(t, func(c *mailbox.Context) error {
			if c.Message == (mailbox.Started{}) {
				starts.Add(1)
			}
			return failure
		})
		stopped := actortest.Hear[mailbox.ChildStopped](t, parent)
		if !errors.Is(stopped.Err, errBroken) || starts.Load() != want {
			t.Errorf("after %d starts of %d: %v", starts.Load(), want, stopped.Err)
		}
	}
}

type panicking struct{}

func (panicking) Receive(*mailbox.Context) error { panic("out of order") }

func TestAPanicIsReportedWithItsStack(t *testing.T) {
	parent := actortest.Spawn(t, func() mailbox.Actor { return panicking{} })
	got := actortest.Receive(t, parent.Warnings)
	if !strings.Contains(got, "out of order") || !strings.Contains(got, "panicking.Receive") {
		t.Errorf("the warning is: %s", got)
	}
}

// busy returns an actor that never ends its start of its own accord.
func busy(began chan<- struct{}) func() mailbox.Actor {
	return func() mailbox.Actor {
		return actortest.Func(func(c *mailbox.Context) error {
			if c.Message == (mailbox.Started{}) {
				began <- struct{}{}
			}
			<-c.Done()
			return c.Err()
		})
	}
}

func TestAStopInterruptsAnActorAndIsNoFailure(t *testing.T) {
	began := make(chan struct{}, 1)
	parent := actortest.Spawn(t, busy(began))
	actortest.Receive(t, began)
	parent.StopChild()
	if stopped := actortest.Hear[mailbox.ChildStopped](t, parent); stopped.Err != nil {
		t.Error(stopped.Err)
	}
}

func TestARestartDoesNotWaitForABusyChild(t *testing.T) {
	began := make(chan struct{}, 2)
	parent := spawn(t, func(c *mailbox.Context) error {
		if c.Message == (mailbox.Started{}) {
			c.Spawn("child", busy(began))
		}
		failure, _ := c.Message.(error)
		return failure
	})
	actortest.Receive(t, began)
	parent.Send(errBroken)
	actortest.Receive(t, began)
}

func TestTheRootEndsTheRunOnceItsChildrenHaveStopped(t *testing.T) {
	for failure, want := range map[error]error{mailbox.ErrDone: nil, errBroken: errBroken} {
		var stops atomic.Int32
		warn := func(line string) { t.Error(line) }
		err := mailbox.Run(t.Context(), warn, actortest.Func(func(c *mailbox.Context) error {
			if c.Message == (mailbox.Started{}) {
				c.SpawnMany(3, "child", func() mailbox.Actor { return &counter{stops: &stops} })
			}
			return failure
		}))
		if !errors.Is(err, want) || stops.Load() != 3 {
			t.Errorf("%v gives %v, with %d children stopped", failure, err, stops.Load())
		}
	}
}

func TestTimersDieWithTheirIncarnation(t *testing.T) {
	type tick struct{ setBy int32 }
	var incarnation atomic.Int32
	parent := spawn(t, func(c *mailbox.Context) error {
		switch message := c.Message.(type) {
		case mailbox.Started:
			own := incarnation.Add(1)
			c.After(0, tick{own})
			c.Every(time.Millisecond, tick{own})
			if own == 1 {
				return errBroken
			}
		case tick:
			c.TellParent(message)
		}
		return nil
	})
	for range 10 {
		if got := actortest.Hear[tick](t, parent); got.setBy != 2 {
			t.Fatalf("incarnation %d has left a timer", got.setBy)
		}
	}
}

func TestAnOutageIsWaitedOutWithNoRestart(t *testing.T) {
	parent := actortest.Spawn(t, func() mailbox.Actor {
		tries := 0
		return actortest.Func(func(c *mailbox.Context) error {
			if c.Message != "work" {
				return nil
			}
			tries++
			if tries < 4 {
				return outage.Declare(errBroken)
			}
			c.TellParent(tries)
			return nil
		})
	})
	parent.Send("work")
	actortest.Hear[int](t, parent)
	for _, want := range []string{
		"waiting for a service, and losing nothing meanwhile: broken", "the service is back",
	} {
		if got := actortest.Receive(t, parent.Warnings); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestARetryEndsWithItsContext(t *testing.T) {
	ctx, cancel := context.WithCancel(t.Context())
	defer cancel()
	err := mailbox.Retry(ctx, func(string) { cancel() }, func() error { return outage.Declare(errBroken) })
	if !errors.Is(err, errBroken) {
		t.Errorf("got %v", err)
	}
}
