package conflict

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Meeting is two conflicting accesses to one object by two contexts, whether or not they race.
type Meeting struct {
	Conflict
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

// A visitor is an access of one side, with what tells it from others like it.
type visitor struct {
	Access
	by    approach
	locks *lockset.Set
}

// A spot is where one side's visitors come.
type spot struct {
	side, object int
	word         trace.Addr
}

// A likeness is what the meetings have in common of which only the closest is kept.
type likeness struct {
	first, second approach
	excluded      bool
}

type meetingLog struct {
	*Run
	visitors map[spot][]visitor
	meetings []Meeting
	index    map[likeness]int // in meetings
}

// Meetings returns those in which one access is of each of two sides. Of the
// meetings that are alike in their approaches and their exclusion, it keeps the closest.
func (r *Run) Meetings(isOfSide func(side int, a Access) bool) []Meeting {
	log := meetingLog{Run: r, visitors: map[spot][]visitor{}, index: map[likeness]int{}}
	var calls trace.Calls
	for seq := range r.Trace {
		record := &r.Trace[seq]
		calls.Apply(record)
		if record.Kind != trace.Access {
			continue
		}
		for side := range 2 {
			if access := r.At(seq); isOfSide(side, access) {
				log.visit(side, visitor{access, r.approachTo(seq, calls.Of(record.Context)), r.Locks.At(seq)})
			}
		}
	}
	return log.meetings
}

func (r *Run) approachTo(seq int, call uint32) approach {
	to, depth := approach{call: call, site: r.Trace[seq].PC}, 0
	for caller := range r.Callers(seq) {
		to.callers[depth] = caller.PC
		depth++
		if depth == len(to.callers) {
			break
		}
	}
	return to
}

func (l *meetingLog) visit(side int, this visitor) {
	object := l.Object(this.Seq).Alloc
	isAlike := func(v visitor) bool { return v.Context == this.Context && v.by == this.by && v.locks == this.locks }
	for word := range this.Words() {
		for _, earlier := range l.visitors[spot{1 - side, object, word}] {
			l.meet(earlier, this)
		}
		own := spot{side, object, word}
		others := slices.DeleteFunc(l.visitors[own], isAlike)
		l.visitors[own] = append(others[max(0, len(others)-maxVisitors):], this)
	}
}

func (l *meetingLog) meet(earlier, later visitor) {
	if earlier.Context == later.Context || !earlier.Overlaps(later.Record) || !earlier.Writes() && !later.Writes() {
		return
	}
	m := Meeting{
		Conflict: l.Conflict(detect.Pair{First: earlier.Seq, Second: later.Seq}),
		Excluded: earlier.locks.Excludes(later.locks) || earlier.CPU.Excludes(later.CPU),
	}
	key := likeness{earlier.by, later.by, m.Excluded}
	i, seen := l.index[key]
	switch {
	case !seen:
		l.index[key] = len(l.meetings)
		l.meetings = append(l.meetings, m)
	case m.Second-m.First < l.meetings[i].Second-l.meetings[i].First:
		l.meetings[i] = m
	}
}
