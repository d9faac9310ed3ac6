// Package scene looks closely at two racing accesses: the field, the values,
// and what the code around them does. From that it sorts the race.
package scene

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/detect"
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Run is one valid trace of a Kernel.
type Run struct {
	*Kernel
	*fields.View
	Trace         trace.Trace
	Locks         *lockset.Sets
	before, after map[int]uint64      // by the seq of the access or the hold
	changed       map[trace.PC]uint64 // the bits that a site's writes change
}

// Run indexes a valid trace.
func (k *Kernel) Run(t trace.Trace) *Run {
	run := &Run{Kernel: k, View: k.namer.View(t), Trace: t, Locks: lockset.Of(t)}
	run.before, run.after, run.changed = map[int]uint64{}, map[int]uint64{}, map[trace.PC]uint64{}
	for seq := range t {
		switch r := &t[seq]; r.Kind {
		case trace.Before:
			run.before[int(r.Size)] = uint64(r.Addr)
		case trace.After:
			run.after[int(r.Size)] = uint64(r.Addr)
		case trace.Changed:
			run.changed[r.PC] |= uint64(r.Addr)
		default:
		}
	}
	return run
}

// Predict returns the pairs that could collide, for all that a predictor knows which lacks some parts.
func (r *Run) Predict(without detect.Parts) []detect.Pair {
	return detect.Predict(r.Trace, r.Locks, without)
}

// Collisions returns the pairs that did collide.
func (r *Run) Collisions() []detect.Pair { return detect.Collisions(r.Trace, r.Locks) }

// An Access is one record of a Run.
type Access struct {
	trace.Record
	Seq int
	run *Run
}

// At returns the access at a seq.
func (r *Run) At(seq int) Access { return Access{r.Trace[seq], seq, r} }

// Before returns the value that the access found, which is known at a collision.
func (a Access) Before() *uint64 { return a.value(a.run.before) }

// After returns the value that a write left, which is known at a collision.
func (a Access) After() *uint64 { return a.value(a.run.after) }

// changedBits returns the bits that a write changed, or away from a collision,
// those that any write of its site did in this run.
func (a Access) changedBits() (bits uint64, known bool) {
	if bit, drops := a.droppedLock(); drops {
		return 1 << bit, true
	}
	if before, after := a.Before(), a.After(); before != nil && after != nil {
		return *before ^ *after, true
	}
	bits, known = a.run.changed[a.PC]
	return bits, known && a.Size <= 8
}

// droppedLock returns the bit of the lock that a write only drops. Its values say less,
// since the next owner may have changed the word by the time that the runtime reads it.
func (a Access) droppedLock() (bit uint32, drops bool) {
	if !a.site().dropsBitLock {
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

func (a Access) value(values map[int]uint64) *uint64 {
	if value, known := values[a.Seq]; known && a.Size <= 8 {
		return &value
	}
	return nil
}

func (a Access) field() *fields.Field      { return a.run.Field(a.Seq) }
func (a Access) frames() []*messages.Frame { return a.site().frames }
func (a Access) site() *site               { return a.run.siteAt(a.PC) }
func (a Access) marked() bool              { return a.Flags.Has(trace.Marked) }
func (a Access) changes() bool             { return a.Writes() && !a.Flags.Has(trace.Unchanged) }

// A context may sit out a delay or a hold between two of its accesses, while others go on.
const maxAway = 50_000

// Neighbours returns up to n accesses that the same context made next in one
// direction, +1 or -1, within the same call of a function and under the same locks.
func (a Access) Neighbours(direction, n int) (near []Access) {
	t := a.run.Trace
	for seq := a.Seq + direction; seq >= max(0, a.Seq-maxAway) && seq < min(len(t), a.Seq+maxAway) && len(near) < n; seq += direction {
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
		return !b.Writes() && b.Overlaps(a.Record) && a.line() == b.line() && a.run.use(b.Record).Stored
	}))
}

func (a Access) line() string { return a.site().line }

// A Scene is two racing accesses. A is the earlier one, or the one that was held.
type Scene struct {
	detect.Pair
	A, B Access
}

// Scene returns the scene of a pair.
func (r *Run) Scene(pair detect.Pair) Scene { return Scene{pair, r.At(pair.First), r.At(pair.Second)} }

// Lines returns the source lines of the two, sorted.
func (s Scene) Lines() string {
	a, b := s.A.line(), s.B.line()
	return min(a, b) + " " + max(a, b)
}

// Collided tells a collision from a prediction.
func (s Scene) Collided() bool { return s.Hold != 0 }

// BothWrite tells two writes from a read and a write.
func (s Scene) BothWrite() bool { return s.A.Writes() && s.B.Writes() }

// IsRacedOn reports whether an access touches the bytes that the two have in common.
// A copy of a whole struct covers many fields that have no part in the race.
func (s Scene) IsRacedOn(a Access) bool { return a.Overlaps(s.A.Record) && a.Overlaps(s.B.Record) }

// roles returns the write and the other access.
func (s Scene) roles() (writer, other Access) {
	if s.A.Writes() {
		return s.A, s.B
	}
	return s.B, s.A
}

// Field returns what the two race on. A copy of a whole struct says less than
// an access to one member. Where a union or bit fields give the bytes two names,
// the writer's counts, so that all races with one writer are one finding.
func (s Scene) Field() *fields.Field {
	writer, other := s.roles()
	first, second := writer.field(), other.field()
	if other.Size < writer.Size && writer.Size > 8 || s.BothWrite() && other.Size == writer.Size && second.Name < first.Name {
		first, second = second, first
	}
	if first.Name == "" {
		return second
	}
	return first
}

// Function names the function that encloses the access.
func (a Access) Function() string { return a.site().function }
