package conflict

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// An Access is one record of a Run.
type Access struct {
	trace.Record
	Seq int
	run *Run
}

// At returns the access at a seq.
func (r *Run) At(seq int) Access { return Access{r.Trace[seq], seq, r} }

// Before returns the value that the access found, which is known at a collision.
func (a Access) Before() *uint64 { return a.run.Before(a.Seq) }

// After returns the value that a write left, which is known at a collision.
func (a Access) After() *uint64 { return a.run.After(a.Seq) }

// changedBits returns the bits that a write changed, or away from a collision,
// those that any write of its site did in this run.
func (a Access) changedBits() (bits uint64, known bool) {
	if bit, drops := a.droppedLock(); drops {
		return 1 << bit, true
	}
	if before, after := a.Before(), a.After(); before != nil && after != nil {
		return *before ^ *after, true
	}
	bits, known = a.run.ChangedBits(a.PC)
	return bits, known && a.Size <= 8
}

// droppedLock returns the bit of the lock that a write only drops. Its values say less,
// since the next owner may have changed the word by the time that the runtime reads it.
func (a Access) droppedLock() (bit uint32, drops bool) {
	if !a.idiom().dropsBitLock {
		return 0, false
	}
	t := a.run.Trace
	for _, r := range t[a.Seq+1 : min(len(t), a.Seq+maxAway)] {
		if r.Context == a.Context && (r.Kind == trace.Unlock || r.Kind == trace.Access) {
			return r.Size, r.Kind == trace.Unlock && r.Flags.Has(trace.BitLock) && r.Addr == a.Addr
		}
	}
	return 0, false
}

func (a Access) field() *fields.Field      { return a.run.Field(a.Seq) }
func (a Access) frames() []*messages.Frame { return a.run.Site(a.PC).Frames }
func (a Access) marked() bool              { return a.Flags.Has(trace.Marked) }
func (a Access) changes() bool             { return a.Writes() && !a.Flags.Has(trace.Unchanged) }

// A context may sit out a delay or a hold between two of its accesses, while others go on.
const maxAway = 50_000

// Neighbours returns up to n accesses that the same context made next in one
// direction, +1 or -1, within the same call of a function and under the same locks.
func (a Access) Neighbours(direction, n int) (near []Access) {
	t := a.run.Trace
	from, to := max(0, a.Seq-maxAway), min(len(t), a.Seq+maxAway)
	for seq := a.Seq + direction; seq >= from && seq < to && len(near) < n; seq += direction {
		switch r := &t[seq]; {
		case r.Context != a.Context || r.Depth > a.Depth:
		case r.Depth < a.Depth || r.Kind == trace.Lock || r.Kind == trace.Unlock:
			return near
		case r.Kind == trace.Access:
			near = append(near, a.run.At(seq))
		}
	}
	return near
}

// updates reports whether a write is the end of a read-modify-write. The compiler
// gives a plain one two hooks, on one line.
func (a Access) updates() bool {
	return a.Writes() && (a.Flags.Has(trace.Read) || slices.ContainsFunc(a.Neighbours(-1, 4), func(b Access) bool {
		return !b.Writes() && b.Overlaps(a.Record) && a.line() == b.line() && a.run.Use(b.Record).Stored
	}))
}

func (a Access) line() string { return a.run.Site(a.PC).Location }

// Function names the function that encloses the access.
func (a Access) Function() string { return a.run.Site(a.PC).Function }
