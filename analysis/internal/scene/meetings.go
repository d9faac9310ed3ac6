package scene

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/detect"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Meeting is two conflicting accesses to one object by two contexts, whether or not they race.
type Meeting struct {
	Scene
	Excluded bool // by a lock, or by being on one processor
}

// Each interrupt is a context, so a busy word would otherwise have no end of visitors.
const maxVisitors = 64

// An approach is how a context came to an access. A lock on one approach says nothing of another.
type approach struct {
	call    uint32
	callers [2]trace.PC // the nearest first
	site    trace.PC
}

// approaches follows a trace.
type approaches struct {
	calls  trace.Calls
	stacks map[trace.ContextID][]trace.PC
}

func (a *approaches) apply(r *trace.Record) {
	if a.calls.Apply(r); r.Kind == trace.Call {
		a.stacks[r.Context] = append(a.callersOf(r), r.PC)
	}
}

func (a *approaches) callersOf(r *trace.Record) []trace.PC {
	stack := a.stacks[r.Context]
	return stack[:min(int(r.Depth), len(stack))]
}

func (a *approaches) to(r *trace.Record) approach {
	to, callers := approach{call: a.calls.Of(r.Context), site: r.PC}, a.callersOf(r)
	for i := range min(len(callers), len(to.callers)) {
		to.callers[i] = callers[len(callers)-1-i]
	}
	return to
}

// Meetings returns those in which one access is of each of two sides. Of the
// meetings that are alike in their approaches and their exclusion, it keeps the closest.
func (r *Run) Meetings(isOfSide func(side int, a Access) bool) (meetings []Meeting) {
	type place struct {
		side, object int
		word         trace.Addr
	}
	type visitor struct {
		Access
		by    approach
		locks *lockset.Set
	}
	type likeness struct {
		first, second approach
		excluded      bool
	}
	visitors, index := map[place][]visitor{}, map[likeness]int{}
	meet := func(earlier, later visitor) {
		if earlier.Context == later.Context || !earlier.Overlaps(later.Record) || !earlier.Writes() && !later.Writes() {
			return
		}
		m := Meeting{r.Scene(detect.Pair{First: earlier.Seq, Second: later.Seq}), earlier.locks.Excludes(later.locks) || earlier.CPU.Excludes(later.CPU)}
		key := likeness{earlier.by, later.by, m.Excluded}
		if i, seen := index[key]; !seen {
			index[key], meetings = len(meetings), append(meetings, m)
		} else if m.Second-m.First < meetings[i].Second-meetings[i].First {
			meetings[i] = m
		}
	}
	approaches := approaches{stacks: map[trace.ContextID][]trace.PC{}}
	for seq := range r.Trace {
		record := &r.Trace[seq]
		approaches.apply(record)
		for side := 0; record.Kind == trace.Access && side < 2; side++ {
			if !isOfSide(side, r.At(seq)) {
				continue
			}
			this := visitor{r.At(seq), approaches.to(record), r.Locks.At(seq)}
			for word := range record.Words() {
				for _, earlier := range visitors[place{1 - side, r.Object(seq).Alloc, word}] {
					meet(earlier, this)
				}
				own := place{side, r.Object(seq).Alloc, word}
				others := slices.DeleteFunc(visitors[own], func(v visitor) bool { return v.Context == this.Context && v.by == this.by && v.locks == this.locks })
				visitors[own] = append(others[max(0, len(others)-maxVisitors):], this)
			}
		}
	}
	return meetings
}
