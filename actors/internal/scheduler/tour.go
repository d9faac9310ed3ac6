package scheduler

import (
	"math/rand/v2"
	"time"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A tour follows a workload from its start to its end under one schedule, a window at a time.
// Only the last window's answer says whether there is a next.
type tour struct {
	schedule *messages.Schedule // of the window that is due or in flight; nil between two tours
	run      uint64             // that has it in flight, or 0
	cutShort bool               // a tour did not come to the workload's end, so there is no other
}

func (t *tour) learn(judged *messages.RunJudged, maxRecords uint64) {
	if judged.Request.RunId != t.run {
		return
	}
	next, goesOn := t.schedule.NextWindow(), judged.Window.GetContinues()
	t.schedule, t.run = nil, 0
	t.cutShort = judged.Outcome == messages.Outcome_OUTCOME_HUNG || goesOn && uint64(next.Window)*trace.WindowRecords >= maxRecords
	if goesOn && !t.cutShort {
		t.schedule = next
	}
}

// lose has a window asked for again.
func (t *tour) lose(run uint64) {
	if run == t.run {
		t.run = 0
	}
}

// follow keeps one window of a workload in flight, and gives the other runs to confirmations. Each of those
// runs the workload from its start, so until a tour is over they are only for races that the user waits for.
func (s *Scheduler) follow(now time.Time) (*messages.RunRequested, []*prediction) {
	if s.tour.run != 0 && s.backlog.urgent == 0 {
		return nil, nil
	}
	if s.tour.run != 0 || s.exhausted() {
		return s.confirmation(now)
	}
	if s.tour.schedule == nil {
		s.tour.schedule = corpus.Delays(rand.New(rand.NewPCG(s.config.Seed, s.next)))
	}
	s.explored, s.tour.run = s.explored+1, s.next
	return &messages.RunRequested{Program: s.config.Program, Schedule: s.tour.schedule}, nil
}
