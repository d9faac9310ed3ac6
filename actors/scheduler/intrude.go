package scheduler

import (
	"time"

	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

// A scout shows many gaps, most of them known, and so costs the scheduler far more than another run.
// No more than this many are in flight, which takes some tens of VMs.
const maxScouts = 48

// evolving is for a source that shares its evolution with exploration, which learns for both.
type evolving struct {
	deaf
	evolution *evolve.Evolution
}

func (evolving) Done() bool { return false }

// scouts is the source of the runs that show gaps.
type scouts struct {
	evolving
	flights map[uint64]bool
}

func (s *scouts) Next(d draw) *messages.RunRequested {
	if len(s.flights) == maxScouts {
		return nil
	}
	s.flights[d.run] = true
	return s.evolution.Scout(d.random)
}

func (s *scouts) Learn(judged *messages.RunJudged, _ time.Time) []*messages.Event {
	delete(s.flights, judged.Request.RunId)
	return nil
}

func (s *scouts) Lose(run uint64, _ bool) { delete(s.flights, run) }

// intrusions is the source of the runs that park a call in a gap.
type intrusions struct{ evolving }

func (i intrusions) Next(d draw) *messages.RunRequested { return i.evolution.Intrude(d.random, d.run) }

// variations is that of the runs that try one kind of intruder after another at the gaps of common calls.
type variations struct{ evolving }

func (v variations) Next(d draw) *messages.RunRequested { return v.evolution.Vary(d.random, d.run) }

// reorderings is the source of both for a user's one program.
type reorderings struct {
	deaf
	reordering *evolve.Reordering
}

func (r reorderings) Next(d draw) *messages.RunRequested { return r.reordering.Next(d.run) }

func (r reorderings) Learn(judged *messages.RunJudged, _ time.Time) []*messages.Event {
	r.reordering.Learn(judged)
	return nil
}

func (r reorderings) Lose(run uint64, _ bool) { r.reordering.Forget(run) }
func (r reorderings) Done() bool              { return r.reordering.Done() }
