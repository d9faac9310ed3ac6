package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"runtime/debug"
	"sync"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/storage"
)

const (
	// A message is set aside once it has failed this often in one process.
	maxTries = 3
	// Or once this many workers have taken it and not come back, which nothing
	// but the message itself explains.
	maxDeliveries = 20

	// batch is the most messages that a coordinator's actor takes at once.
	batch = 1024

	gatherFor = 25 * time.Millisecond

	reminderInterval = 30 * time.Second
)

// A post is how the actors of one process get their messages. It waits out
// outages, and sets aside what always fails.
type post struct {
	warn func(line string)

	mutex    sync.Mutex
	failures map[string]int // by delivery
	waiting  int            // callers of endure that have met an outage
	reminded time.Time
}

func newPost(warn func(string)) *post { return &post{warn: warn, failures: map[string]int{}} }

func sleep(ctx context.Context, d time.Duration) {
	select {
	case <-ctx.Done():
	case <-time.After(d):
	}
}

// endure tries again for as long as a service is away.
func (p *post) endure(ctx context.Context, try func() error) error {
	err := try()
	if !storage.IsOutage(err) || ctx.Err() != nil {
		return err
	}
	p.wait(+1, nil)
	for pause := 50 * time.Millisecond; storage.IsOutage(err) && ctx.Err() == nil; pause = min(2*pause, time.Second) {
		p.wait(0, err)
		sleep(ctx, pause)
		err = try()
	}
	p.wait(-1, ctx.Err())
	return err
}

// wait keeps the user told, once for all who wait.
func (p *post) wait(change int, cause error) {
	p.mutex.Lock()
	defer p.mutex.Unlock()
	switch p.waiting += change; {
	case change == 0 && time.Since(p.reminded) > reminderInterval:
		p.warn(fmt.Sprintf("waiting for a service, and losing nothing meanwhile: %v", cause))
		p.reminded = time.Now()
	case p.waiting == 0 && cause == nil:
		p.warn("the service is back")
		p.reminded = time.Time{}
	}
}

// receive hands up to limit messages of a queue to handle, if any come, and
// acknowledges them only once that is done. So a crash at any point delivers them again.
func receive[M any, P interface {
	*M
	proto.Message
}](ctx context.Context, p *post, queue *storage.Queue, limit int, handle func(messages []P, repeated bool) error) error {
	if limit > 1 {
		// Taking messages costs more than handling a few, so a busy actor lets some gather.
		defer func(began time.Time) { sleep(ctx, gatherFor-time.Since(began)) }(time.Now())
	}
	deliveries, err := queue.Take(limit, pollWait)
	return cmp.Or(p.deliver(ctx, deliveries, func(group storage.Deliveries) error {
		if limit == 1 && group[0].Count() > maxDeliveries {
			return errAbandoned
		}
		decoded := make([]P, len(group))
		for i, delivery := range group {
			decoded[i] = new(M)
			if err := delivery.Decode(decoded[i]); err != nil {
				return err
			}
		}
		return handle(decoded, group[0].Repeated())
	}), err)
}

// each makes a handler of batches from one of single messages.
func each[M any](handle func(M) error) func([]M, bool) error {
	return func(messages []M, _ bool) error {
		for _, message := range messages {
			if err := handle(message); err != nil {
				return err
			}
		}
		return nil
	}
}

var errAbandoned = fmt.Errorf("%d times it was taken and never answered", maxDeliveries)

// deliver handles new messages together, and each that comes again on its own, so
// that a failure has one message to blame. After a failure it hands the rest back.
func (p *post) deliver(ctx context.Context, deliveries storage.Deliveries, handle func(storage.Deliveries) error) (err error) {
	var groups []storage.Deliveries
	var fresh storage.Deliveries
	for _, delivery := range deliveries {
		if delivery.Repeated() {
			groups = append(groups, storage.Deliveries{delivery})
		} else {
			fresh = append(fresh, delivery)
		}
	}
	if len(fresh) > 0 {
		groups = append(groups, fresh)
	}
	var setAside error
	// The outer claim covers those that wait their turn. Each group has its own answer.
	defer deliveries.Hold()()
	for _, group := range groups {
		err = group.Handle(func() error {
			if earlier := cmp.Or(err, setAside); earlier != nil {
				return earlier
			}
			failure := p.endure(ctx, func() error { return guard(func() error { return handle(group) }) })
			if failure == nil || len(group) > 1 || ctx.Err() != nil || !p.hopeless(group[0].ID(), failure) {
				return failure
			}
			setAside = failure // the actor still restarts, since it may be half way through the message
			return p.setAside(ctx, group, failure)
		})
	}
	return cmp.Or(err, setAside)
}

// guard makes an error of a panic, which a message can cause as well as any other failure.
func guard(work func() error) (err error) {
	defer func() {
		if reason := recover(); reason != nil {
			err = bug(reason)
		}
	}()
	return work()
}

// bug is called while the panic unwinds, so the stack is still the panic's.
func bug(reason any) error { return fmt.Errorf("a bug in fsrace: %v\n%s", reason, debug.Stack()) }

func (p *post) hopeless(delivery string, failure error) bool {
	if isFatal(failure) || errors.Is(failure, storage.ErrOvertaken) {
		return false
	}
	p.mutex.Lock()
	defer p.mutex.Unlock()
	p.failures[delivery]++
	return p.failures[delivery] >= maxTries || errors.Is(failure, errAbandoned)
}

func (p *post) setAside(ctx context.Context, group storage.Deliveries, failure error) error {
	return p.endure(ctx, func() error {
		aside, err := group[0].SetAside(ctx, failure)
		if err == nil {
			p.warn(fmt.Sprintf("the %s has set aside a message of run %d, which always fails: %s\n"+
				"the view set_aside lists it, and `fsrace retry` tries it again",
				aside.Queue, aside.RunId, aside.Error))
		}
		return err
	})
}
