package executor

import (
	"context"
	"time"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/bus"
)

const (
	// A run waits no longer than this for others to share its insert, and for the one that is under way by then.
	patience = 4 * time.Second
	// An executor that is to stop waits no longer than this for a server that hangs.
	grace = time.Minute
)

// A pending run is checked, and not handed in yet. Its request stays claimed, and goes to another if we die.
type pending struct {
	*messages.RunAnalysed
	request bus.Deliveries
	release func()
}

// handInDue comes when a run has waited for long enough, unless it has gone with others.
type handInDue struct{ run *messages.RunAnalysed }

// take checks a run, and hands it in unless it can wait.
func (e *executor) take(c *mailbox.Context, request requestBatch, finished *messages.RunFinished, t trace.Trace) error {
	anyway, done := withGrace(c)
	defer done()
	run := archiver.Checked{Trace: t}
	err := c.Retry(func() (err error) {
		var indexed *index.Run
		run.RunAnalysed, indexed, err = e.checker.Check(anyway, finished, t)
		run.Index = func() *index.Run { return indexed }
		return err
	})
	if err != nil {
		return err
	}
	if e.DB != nil {
		e.traces.Add(run)
	} else if err := c.Retry(func() error { return e.putOnBus(anyway, finished, t) }); err != nil {
		return err
	}
	e.pending = append(e.pending, pending{run.RunAnalysed, request.Deliveries, request.Deliveries.Hold()})

	// One that comes again may be what has made its last batch fail.
	if e.DB == nil || !finished.Request.CanWait || request.Repeated || run.IsEvidence() || e.traces.IsFull() {
		return e.handIn(c)
	}
	if len(e.pending) == 1 {
		c.After(patience, handInDue{run.RunAnalysed})
	}
	return nil
}

// putOnBus leaves its blocks there even if another attempt was first, since
// after an outage that other one may be this one. They go with the winner's.
func (e *executor) putOnBus(ctx context.Context, finished *messages.RunFinished, t trace.Trace) (err error) {
	finished.TraceBlocks, err = e.Bus.PutTrace(ctx, e.Campaign.Id, finished.Request.RunId, t)
	return err
}

// handIn stores the pending runs, then publishes them, and only then acknowledges their requests.
func (e *executor) handIn(c *mailbox.Context) error {
	runs := e.pending
	if len(runs) == 0 {
		return nil
	}
	e.pending = nil
	var requests bus.Deliveries
	for _, run := range runs {
		requests = append(requests, run.request...)
		defer run.release()
	}
	anyway, done := withGrace(c)
	defer done()
	return requests.Handle(func() error {
		if err := c.Retry(func() error { return e.traces.Write(anyway) }); err != nil {
			return err
		}
		return c.Retry(func() error { return e.publish(anyway, runs) })
	})
}

// publish announces the runs' ends for users alone. Our own actors read their analyses.
func (e *executor) publish(ctx context.Context, runs []pending) error {
	var ends, analyses []bus.RunEvent
	for _, run := range runs {
		id := run.Run.Request.RunId
		ends = append(ends, bus.RunEvent{Run: id, Event: run.Run})
		analyses = append(analyses, bus.RunEvent{Run: id, Event: run.RunAnalysed})
	}
	if _, err := e.Bus.PublishAll(ctx, e.Campaign.Id, messages.Finished, ends); err != nil {
		return err
	}
	_, err := e.Bus.PublishAll(ctx, e.Campaign.Id, messages.Analysed, analyses)
	return err
}

// withGrace returns a context that lasts for a while after we are told to stop, since a run that is made is paid for.
func withGrace(c *mailbox.Context) (_ context.Context, done func()) {
	anyway, giveUp := context.WithCancel(context.WithoutCancel(c))
	stop := context.AfterFunc(c, func() { time.AfterFunc(grace, giveUp) })
	return anyway, func() {
		stop()
		giveUp()
	}
}
