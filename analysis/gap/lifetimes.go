package gap

import (
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A teardown is looked into only once, since a cached object may be put thousands of times.
type teardown struct {
	alloc, turn int
	gap         uint32
}

// teardowns finds the gaps between the last put of an object and its free, in which others may still come upon it.
// The intruders are the calls that made it, and that used it last.
func (s *survey) teardowns(e *episode) {
	for i, seq := range e.seqs[1:] {
		put := int(e.seqs[i]) // the access to the count
		if r := &s.Trace[seq]; r.Kind != trace.Acquire || r.Family() != trace.Reference ||
			s.Trace[put].Kind != trace.Access || !s.Trace[put].Writes() {
			continue
		}
		object, at := s.Object(put), s.pointAfter(e, i+1)
		if at == none || object.Free < at {
			continue
		}
		g := gap{kind: messages.GapKind_GAP_KIND_TEARDOWN, at: at}
		g.id = identity(g.kind, s.innermost(put, 3)...)
		key := teardown{object.Alloc, e.turn, g.id}
		if s.tornDown[key] {
			continue
		}
		s.tornDown[key] = true
		for _, user := range []int{s.lastUser(put, e.turn), object.Alloc} {
			if turn := s.Turn(user); turn >= 0 && turn != e.turn {
				g.aimAt(turn, s.Trace[at].PC)
			}
		}
		if len(g.aims) > 0 {
			s.add(e, g)
		}
	}
}

// lastUser returns the last access to a reference count before a turn, or none.
func (s *survey) lastUser(put, turn int) int {
	for seq := range s.Touches(put) {
		if seq < put && s.Trace[seq].Addr == s.Trace[put].Addr && s.Turn(seq) != turn {
			return seq
		}
	}
	return none
}

// wakeUps finds the gaps just after a wait, in which what was waited for may be over, or gone.
func (s *survey) wakeUps(e *episode) {
	for i, seq := range e.seqs {
		r := &s.Trace[seq]
		if r.Kind != trace.Sleep || r.Family() == trace.Contention {
			continue
		}
		woken := s.wakes(e, i)
		if woken == none {
			continue
		}
		if at := s.pointAfter(e, woken); at != none {
			kind := messages.GapKind_GAP_KIND_WAKE_UP
			s.add(e, gap{kind: kind, id: identity(kind, s.innermost(at, 3)...), at: at})
		}
	}
}

// wakes returns where in an episode the sleep ends that it prepares for at a record, or none if it does not sleep.
func (s *survey) wakes(e *episode, sleep int) int {
	const nearby = 30 // it tests its condition once more, and drops its locks
	for i := sleep + 1; i < min(len(e.seqs), sleep+nearby); i++ {
		if r := &s.Trace[e.seqs[i]]; r.Kind == trace.Acquire && r.Family() == trace.WakeUp {
			return i
		}
	}
	return none
}
