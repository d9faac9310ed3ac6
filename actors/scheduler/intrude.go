package scheduler

import (
	"time"

	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

// scouts is the source of the runs that show gaps. It shares its evolution with exploration, which learns for both.
type scouts struct {
	deaf
	evolution *evolve.Evolution
}

func (s scouts) Next(d draw) *messages.RunRequested { return s.evolution.Scout(d.random) }
func (scouts) Done() bool                           { return false }

// intrusions is likewise the source of the runs that park a call in a gap.
type intrusions struct{ scouts }

func (i intrusions) Next(d draw) *messages.RunRequested { return i.evolution.Intrude(d.random, d.run) }

// variations is that of the runs that try one kind of intruder after another at the gaps of common calls.
type variations struct{ scouts }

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
