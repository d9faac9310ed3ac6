package mailbox

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"time"

	"github.com/asynkron/protoactor-go/actor"
	"github.com/asynkron/protoactor-go/scheduler"
)

// An actor that fails this often has met something that a restart does not cure.
// That leaves room for a few messages to fail until they are set aside.
const (
	maxFailures   = 10
	failureWindow = time.Minute
	restartDelay  = 200 * time.Millisecond // for each recent failure
)

// ErrDone is what the root actor returns once its work is done.
var ErrDone = errors.New("done")

// Run runs an actor and its descendants, until it returns an error or ctx ends. The root is never restarted.
// Warn is called for one line at a time.
func Run(ctx context.Context, warn func(line string), root Actor) error {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger {
		return slog.New(slog.DiscardHandler)
	}))
	defer system.Shutdown()
	notifier := system.Root.Spawn(actor.PropsFromProducer(func() actor.Actor { return &notifier{warn: warn} }))

	ctx, end := context.WithCancelCause(ctx)
	defer end(nil)
	s := newShell(ctx, notifier, func() Actor { return root })
	s.end = end
	address := system.Root.Spawn(s.props())
	<-ctx.Done()
	// These time out only if an actor is stuck, and then we go on without it.
	_ = system.Root.StopFuture(address).Wait()
	_ = system.Root.PoisonFuture(notifier).Wait()
	if err := context.Cause(ctx); !errors.Is(err, ErrDone) {
		return err
	}
	return nil
}

// A Child is an actor as its parent knows it.
type Child struct {
	Address Address
	Name    string

	incarnation int // of the parent, as it spawned the child
	cancel      context.CancelFunc
	stopped     bool
	failure     error
}

// Spawn starts an actor under this one's supervision. Its name is for the user.
func (c *Context) Spawn(name string, produce func() Actor) *Child {
	ctx, cancel := context.WithCancel(c.Context)
	child := &Child{Name: name, incarnation: c.shell.incarnation, cancel: cancel}
	child.Address = c.proto.SpawnPrefix(newShell(ctx, c.shell.notifier, produce).props(), name)
	c.shell.children[child.Address.Id] = child
	return child
}

// SpawnMany is Spawn for several peers.
func (c *Context) SpawnMany(n int, name string, produce func() Actor) (children []*Child) {
	for range n {
		children = append(children, c.Spawn(name, produce))
	}
	return children
}

// Stop ends a child's context, and so what it is doing. ChildStopped follows.
func (c *Context) Stop(child *Child) {
	child.stop()
	c.proto.Stop(child.Address)
}

func (c *Child) stop() {
	c.stopped = true
	c.cancel()
}

// restartChild comes through the parent's mailbox, so that it cannot cross a Stop.
type restartChild struct {
	child      *Child
	supervisor actor.Supervisor
}

// HandleFailure makes a shell its children's actor.SupervisorStrategy.
func (s *shell) HandleFailure(
	system *actor.ActorSystem, supervisor actor.Supervisor, address *actor.PID,
	history *actor.RestartStatistics, reason, _ any,
) {
	child := s.children[address.Id]
	failed, ours := reason.(failure)
	if child == nil || !ours {
		panic(reason)
	}
	if child.stopped {
		return // its failure has crossed a Stop
	}
	history.Fail()
	failures := history.NumberOfFailures(failureWindow)
	if IsFatal(failed.error) || failures >= maxFailures {
		child.failure = failed.error
		child.stop()
		supervisor.StopChildren(address)
		return
	}
	system.Root.Send(s.notifier, warning(fmt.Sprintf("restarting the %s: %v", child.Name, failed.error)))
	delay := time.Duration(failures) * restartDelay
	scheduler.NewTimerScheduler(system.Root).SendOnce(delay, s.self, restartChild{child, supervisor})
}

func (s *shell) restart(message restartChild) {
	if !message.child.stopped && s.ctx.Err() == nil {
		message.supervisor.RestartChildren(message.child.Address)
	}
}

func (s *shell) noteStopped(c *Context, address Address) error {
	child := s.children[address.Id]
	if child == nil {
		return nil // a consumer
	}
	delete(s.children, address.Id)
	if child.incarnation != s.incarnation {
		return nil
	}
	return s.handle(c, ChildStopped{child, child.failure})
}

type fatal struct{ error }

func (f fatal) Unwrap() error { return f.error }

// Fatal marks an error that no restart cures. It is nil for nil.
func Fatal(err error) error {
	if err == nil {
		return nil
	}
	return fatal{err}
}

// IsFatal reports whether an error has that mark.
func IsFatal(err error) bool {
	_, is := errors.AsType[fatal](err)
	return is
}
