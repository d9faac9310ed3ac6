package gap

import (
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// transients finds the gaps between two changes to an older object, both of which a later call
// reads with none of the episode's locks. If that call comes in between, it sees half of the change.
func (s *survey) transients(e *episode) {
	type change struct{ seq, reader int }
	last := map[trace.Addr]change{} // by object
	for i, at := range e.seqs {
		seq, reader := int(at), int(s.nextRead[at])
		if r := &s.Trace[seq]; r.Kind != trace.Access || !r.Changes() || !s.mayMeet(e, seq, reader) {
			continue
		}
		object := s.Object(seq).Start
		first, found := last[object]
		last[object] = change{seq, reader}
		if !found || s.Turn(first.reader) != s.Turn(reader) {
			continue
		}
		if point := s.pointAt(e, i); point > first.seq {
			g := gap{kind: messages.GapKind_GAP_KIND_TRANSIENT, at: point}
			g.id = identity(g.kind, s.Trace[first.seq].PC, s.Trace[seq].PC)
			g.aimAt(s.Turn(reader), s.Trace[first.reader].PC)
			s.add(e, g)
		}
	}
}

// glances finds the gaps just after a call's only read of a word, which it makes with no
// lock, and which a later call changes. Whatever the first call does next rests on an old value.
func (s *survey) glances(e *episode) {
	var order []trace.Addr
	only := map[trace.Addr]int{} // the place in the episode, or none if there are several
	for i, at := range e.seqs {
		if r := &s.Trace[at]; r.Kind == trace.Access && s.nextWrite[at] != 0 {
			if _, again := only[r.Addr]; again {
				only[r.Addr] = none
			} else {
				only[r.Addr], order = i, append(order, r.Addr)
			}
		}
	}
	for _, word := range order {
		i := only[word]
		if i == none {
			continue
		}
		seq := int(e.seqs[i])
		r, writer := &s.Trace[seq], int(s.nextWrite[seq])
		if r.Writes() || r.Flags.Has(trace.Pointer) || !s.CanPark(seq) || !s.mayMeet(e, seq, writer) {
			continue
		}
		if point := s.pointAfter(e, i); point != none {
			g := gap{kind: messages.GapKind_GAP_KIND_GLANCE, at: point}
			g.id = identity(g.kind, s.innermost(seq, 1)...)
			g.aimAt(s.Turn(writer), s.Trace[writer].PC)
			s.add(e, g)
		}
	}
}

// mayMeet reports whether a later call could make one of its accesses just after one of an episode, to an older object.
func (s *survey) mayMeet(e *episode, seq, later int) bool {
	if later == 0 {
		return false
	}
	object, held := s.Object(seq), s.Locks.At(seq)
	return object.Size > 0 && s.Turn(object.Alloc) != e.turn && !held.Excludes(s.Locks.At(later)) &&
		!s.keepsOut(held, later) && s.Context(later).Call != nil
}
