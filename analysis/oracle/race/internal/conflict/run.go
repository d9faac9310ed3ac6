package conflict

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Run is an indexed run, with the pairs of accesses that race in it.
type Run struct {
	*index.Run
	*idioms
	predicted map[detect.Parts][]detect.Pair
}

// Of returns the same Run each time that it is given an indexed one.
var Of = index.PerRun(func(run *index.Run) *Run {
	return &Run{run, idiomsOf(run.Kernel), map[detect.Parts][]detect.Pair{}}
})

// Predict returns the pairs that could collide, for all that a predictor knows which lacks some parts.
func (r *Run) Predict(without detect.Parts) []detect.Pair {
	pairs, known := r.predicted[without]
	if !known {
		pairs = detect.Predict(r.Trace, r.Locks, without)
		r.predicted[without] = pairs
	}
	return slices.Clone(pairs)
}

// Collisions returns the pairs that did collide.
func (r *Run) Collisions() []detect.Pair { return detect.Collisions(r.Trace, r.Locks) }

// idioms remembers what the rules have asked about one kernel's sites and fields.
type idioms struct {
	bySite     map[trace.PC]idiom
	statistics map[string]bool // by the field's name
}

// An idiom is what the helpers that are inlined at a site are for.
type idiom struct{ tolerant, triesBitLock, dropsBitLock bool }

var idiomsOf = index.PerKernel(func(*index.Kernel) *idioms {
	return &idioms{map[trace.PC]idiom{}, map[string]bool{}}
})

func (a Access) idiom() idiom {
	found, known := a.run.bySite[a.PC]
	if !known {
		frames := a.frames()
		found = idiom{
			tolerant:     slices.ContainsFunc(frames, isTolerant),
			triesBitLock: isIn(frames, "test_and_set_bit_lock"),
			dropsBitLock: isIn(frames, "clear_bit_unlock", "__clear_bit_unlock"),
		}
		a.run.bySite[a.PC] = found
	}
	return found
}

func isTolerant(f *messages.Frame) bool { return f.Inlined && tolerantName.MatchString(f.Function) }

func isIn(frames []*messages.Frame, functions ...string) bool {
	return slices.ContainsFunc(frames, func(f *messages.Frame) bool { return slices.Contains(functions, f.Function) })
}

func (i *idioms) isStatistic(field string) bool {
	is, known := i.statistics[field]
	if !known {
		is = statisticName.MatchString(field)
		i.statistics[field] = is
	}
	return is
}
