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
const maxVisitors = 32

// Meetings returns those in which one access is of each of two sides. Of the
// meetings that are alike in their sites and their exclusion, it keeps the closest.
func (r *Run) Meetings(isOfSide func(side int, a Access) bool) (meetings []Meeting) {
	type place struct {
		side, object int
		word         trace.Addr
	}
	type visitor struct {
		Access
		locks *lockset.Set
	}
	type likeness struct {
		first, second trace.PC
		excluded      bool
	}
	visitors, index := map[place][]visitor{}, map[likeness]int{}
	meet := func(earlier, later visitor) {
		if earlier.Context == later.Context || !earlier.Overlaps(later.Record) || !earlier.Writes() && !later.Writes() {
			return
		}
		m := Meeting{r.Scene(detect.Pair{First: earlier.Seq, Second: later.Seq}), earlier.locks.Excludes(later.locks) || earlier.CPU.Excludes(later.CPU)}
		key := likeness{earlier.PC, later.PC, m.Excluded}
		if i, seen := index[key]; !seen {
			index[key], meetings = len(meetings), append(meetings, m)
		} else if m.Second-m.First < meetings[i].Second-meetings[i].First {
			meetings[i] = m
		}
	}
	for seq, record := range r.Trace {
		for side := 0; record.Kind == trace.Access && side < 2; side++ {
			if !isOfSide(side, r.At(seq)) {
				continue
			}
			this := visitor{r.At(seq), r.Locks.At(seq)}
			for word := range record.Words() {
				for _, earlier := range visitors[place{1 - side, r.Object(seq).Alloc, word}] {
					meet(earlier, this)
				}
				own := place{side, r.Object(seq).Alloc, word}
				others := slices.DeleteFunc(visitors[own], func(v visitor) bool { return v.Context == this.Context && v.PC == this.PC && v.locks == this.locks })
				visitors[own] = append(others[max(0, len(others)-maxVisitors):], this)
			}
		}
	}
	return meetings
}
