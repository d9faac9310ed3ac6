package scheduler

import (
	"cmp"
	"math"
	"time"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// windows is the source that follows a workload from its start to its end under one schedule, and then under
// another. It has one window in flight, since only that one's answer says whether there is a next.
type windows struct {
	deaf
	program    *messages.Program
	maxRecords uint64
	left       int // windows that may still be asked for; a pass that has begun goes on to its end

	schedule *messages.Schedule // of the window that is due or in flight; nil between two passes
	inFlight uint64             // the run that has it, or 0
}

func newWindows(s Settings) *windows {
	return &windows{program: s.Campaign.Program, maxRecords: cmp.Or(s.MaxRecords, math.MaxUint32), left: s.Repeats}
}

func (w *windows) Next(d draw) *messages.RunRequested {
	if w.inFlight != 0 || w.Done() {
		return nil
	}
	if w.schedule == nil {
		w.schedule = evolve.Delays(d.random)
	}
	w.left--
	w.inFlight = d.run
	return &messages.RunRequested{Goal: messages.Goal_GOAL_EXPLORE, Program: w.program, Schedule: w.schedule}
}

// isInFlight is false for run 0, under which a message of no run is set aside.
func (w *windows) isInFlight(run uint64) bool { return run != 0 && run == w.inFlight }

func (w *windows) Learn(judged *messages.RunJudged, _ time.Time) []*messages.Event {
	if !w.isInFlight(judged.Request.RunId) {
		return nil
	}
	next, continues := w.schedule.NextWindow(), judged.Window.GetContinues()
	w.schedule, w.inFlight = nil, 0
	atLimit := uint64(next.Window)*trace.WindowRecords >= w.maxRecords
	switch {
	case judged.Outcome == messages.Outcome_OUTCOME_HUNG, continues && atLimit:
		w.left = 0 // another pass would not come to the end either
	case continues:
		w.schedule = next
	}
	return nil
}

// Lose has the window asked for again, unless it always fails.
func (w *windows) Lose(run uint64, setAside bool) {
	if !w.isInFlight(run) {
		return
	}
	w.inFlight = 0
	if setAside {
		w.schedule, w.left = nil, 0
	}
}

func (w *windows) Done() bool { return w.schedule == nil && w.left <= 0 }

// betweenWindows is the confirmations of a workload's predictions. Each runs the workload from
// its start, so until the last pass is over they are only for races that the user waits for.
// Under a harness each would repeat a long set-up too, and it is the test's result that the user waits for.
type betweenWindows struct {
	*confirmations
	windows *windows
}

func (b *betweenWindows) Next(d draw) *messages.RunRequested {
	if !b.windows.Done() && (b.urgent() == 0 || corpus.IsHarness(b.windows.program)) {
		return nil
	}
	request := b.confirmations.Next(d)
	if request != nil {
		request.Schedule.Deadline = 0 // a workload's seqs count from the start of their window
	}
	return request
}
