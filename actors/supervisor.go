package actors

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"path"
	"strings"
	"time"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/fsrace/fsrace/storage"
)

// An actor that fails this often has met something that a restart does not cure.
// That leaves room for a few messages to fail until they are set aside.
const (
	maxFailures   = 10
	failureWindow = time.Minute
)

// A role is a kind of actor, and how many of it to run.
type role struct {
	name  string
	count int
	open  func(context.Context) (behaviour, error)
}

// A supervisor restarts each actor that fails on its own, and gives up on the
// campaign when that is of no use.
type supervisor struct {
	ctx    context.Context
	roles  []role
	post   *post
	giveUp func(error)
}

// supervise starts the actors of some roles. The returned function stops them and waits.
func supervise(ctx context.Context, post *post, giveUp func(error), roles ...role) (stop func()) {
	ctx, cancel := context.WithCancel(ctx)
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	pid := system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &supervisor{ctx, roles, post, giveUp} }))
	return func() {
		cancel()
		_ = system.Root.PoisonFuture(pid).Wait() // it times out only if an actor is stuck, and then we go on without it
		system.Shutdown()
	}
}

func (s *supervisor) Receive(c actor.Context) {
	if _, started := c.Message().(*actor.Started); !started {
		return
	}
	for _, r := range s.roles {
		for range r.count {
			produce := func() actor.Actor { return stackKeeper{&station{ctx: s.ctx, post: s.post, open: r.open}} }
			c.SpawnPrefix(actor.PropsFromProducer(produce), r.name)
		}
	}
}

// A stackKeeper adds its stack to an actor's panic. Proto.Actor tells the supervisor only the panic's value.
type stackKeeper struct{ actor.Actor }

func (k stackKeeper) Receive(c actor.Context) {
	defer func() {
		switch reason := recover().(type) {
		case nil:
		case failure:
			panic(reason)
		default:
			panic(failure{bug(reason)})
		}
	}()
	k.Actor.Receive(c)
}

// HandleFailure makes a supervisor its children's actor.SupervisorStrategy.
func (s *supervisor) HandleFailure(_ *actor.ActorSystem, children actor.Supervisor, child *actor.PID, history *actor.RestartStatistics, reason, _ any) {
	err := reason.(failure).error
	if history.Fail(); isFatal(err) || history.NumberOfFailures(failureWindow) >= maxFailures {
		s.giveUp(err)
		children.StopChildren(child)
		return
	}
	s.post.warn(fmt.Sprintf("restarting the %s: %v", roleOf(child), err))
	time.AfterFunc(time.Duration(history.NumberOfFailures(failureWindow))*200*time.Millisecond, func() { children.RestartChildren(child) })
}

// A fatal error is one that no restart cures.
type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

func isFatal(err error) bool {
	_, is := errors.AsType[fatal](err)
	return is || errors.Is(err, storage.ErrBusy) || errors.Is(err, storage.ErrOverBudget)
}

// roleOf takes the role's name out of an id such as "$1/executor$2".
func roleOf(pid *actor.PID) string {
	name, _, _ := strings.Cut(path.Base(pid.Id), "$")
	return name
}
