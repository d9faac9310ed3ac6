package gap

import (
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A check and the act that rests on it are sought within this many records of a gap.
const reach = 2000

// boundaries finds the gaps before an episode's locks. One at which it has fewer sleeping locks than before
// and after is a valley. That before a spinlock is a gap only if another call could change what has just been read.
func (s *survey) boundaries(e *episode) {
	last, lastSleeping := 0, 0 // the latest lock or unlock in the episode, or else its start
	for i, seq := range e.seqs {
		r := &s.Trace[seq]
		if !takes(r) && !drops(r) {
			continue
		}
		sleeps := s.isSleepingLock(r)
		switch {
		case drops(r):
		case sleeps && drops(&s.Trace[e.seqs[lastSleeping]]):
			s.boundary(e, lastSleeping, i, true)
		case sleeps:
			s.beforeLock(e, i)
			fallthrough
		default:
			s.boundary(e, last, i, false)
		}
		last = i
		if sleeps {
			lastSleeping = i
		}
	}
}

// beforeLock is for a sleeping lock in no valley. The episode may have what no trace
// shows as a lock, such as a range or a transaction, and that lock's holder may wait for it.
func (s *survey) beforeLock(e *episode, i int) {
	if at, kind := s.pointAt(e, i), messages.GapKind_GAP_KIND_LOCK; at != none {
		lock := int(e.seqs[i])
		s.add(e, gap{kind: kind, id: identity(kind, s.innermost(lock, 2)...), at: at, ofFile: s.isOfFile(lock)})
	}
}

// boundary takes the places in an episode of a lock, and of what came before it. The gap
// is known by the two lines that lead to those, in the function that they have in common.
func (s *survey) boundary(e *episode, previous, next int, isValley bool) {
	if previous == next {
		return
	}
	depth, first, second := s.fork(int(e.seqs[previous]), int(e.seqs[next]))
	g := gap{kind: messages.GapKind_GAP_KIND_REREAD, at: s.pointAt(e, next)}
	g.id = identity(g.kind, first, second)
	if g.at == none {
		return
	}
	if i, known := s.places[s.idOf(g)]; known && len(s.found[i].aims) > 0 {
		return
	}
	g.ofFile = isValley && (s.isOfFile(int(e.seqs[previous])) || s.isOfFile(int(e.seqs[next])))
	after, cut := s.after(e, next, depth), next
	if entry := s.entryBetween(e, previous, next, depth); entry != none {
		// The helper may check before it locks, whoever calls it.
		own := gap{kind: g.kind, id: identity(g.kind, s.Trace[e.seqs[next]].PC), at: g.at}
		s.aimAtRereads(&own, e.seqs[entry:next], after)
		if len(own.aims) > 0 {
			s.add(e, own)
		}
		g.at, cut = int(e.seqs[entry]), entry
	}
	s.aimAtRereads(&g, s.before(e, previous, cut, depth), after)
	switch {
	case isValley && s.isRetake(e, previous, next, depth):
		g.kind = messages.GapKind_GAP_KIND_RETAKE
		s.add(e, g)
	case len(g.aims) > 0:
		s.add(e, g)
	case isValley:
		g.kind = messages.GapKind_GAP_KIND_BOUNDARY
		g.id = identity(g.kind, first, second)
		s.add(e, g)
	}
}

// isRetake reports whether a function itself drops a lock and takes it again, after which all that it knew may be stale.
func (s *survey) isRetake(e *episode, unlock, lock, depth int) bool {
	a, b := &s.Trace[e.seqs[unlock]], &s.Trace[e.seqs[lock]]
	return a.Addr == b.Addr && int(max(a.Depth, b.Depth)) <= depth+1
}

// before returns what an episode did up to a lock, since the line at a depth that led to an earlier record.
// If that record is the function's own unlock, it is since the lock.
func (s *survey) before(e *episode, previous, next, depth int) []int32 {
	earlier := &s.Trace[e.seqs[previous]]
	begins := func(r *trace.Record) bool {
		if int(earlier.Depth) > depth {
			return int(r.Depth) <= depth
		}
		return !drops(earlier) || takes(r) && r.Addr == earlier.Addr
	}
	from := previous
	for from > max(0, next-reach) && !begins(&s.Trace[e.seqs[from]]) {
		from--
	}
	return e.seqs[from:next]
}

// after returns what an episode did from a lock on, until the line at a depth that led to it was done.
// If that is the function's own lock, it is until the unlock.
func (s *survey) after(e *episode, next, depth int) []int32 {
	lock := &s.Trace[e.seqs[next]]
	ends := func(r *trace.Record) bool {
		if int(lock.Depth) > depth {
			return int(r.Depth) <= depth
		}
		return drops(r) && r.Addr == lock.Addr
	}
	to := next + 1
	for to < min(len(e.seqs), next+reach) && !ends(&s.Trace[e.seqs[to]]) {
		to++
	}
	return e.seqs[next:to]
}

// aimAtRereads finds the words that are checked before a gap and used after it, and the later calls that
// would get between the two: those that change the word, and those that read it if it is changed after the gap.
func (s *survey) aimAtRereads(g *gap, before, after []int32) {
	checked := map[trace.Addr]bool{}
	for _, seq := range before {
		if r := &s.Trace[seq]; s.nextWrite[seq]|s.nextRead[seq] != 0 {
			checked[r.Addr] = !r.Writes() // a counter that is only updated is no check
		}
	}
	held := s.heldAt(g.at)
	for _, seq := range after {
		r := &s.Trace[seq]
		other := s.nextWrite[seq]
		if other == 0 && r.Changes() {
			other = s.nextRead[seq]
		}
		if other != 0 && checked[r.Addr] && !s.keepsOut(held, int(other)) {
			g.aimAt(s.Turn(int(other)), s.Trace[other].PC)
			g.ofFile = g.ofFile || s.isOfFile(int(seq)) && !s.isBookkeeping(int(seq))
			checked[r.Addr] = false
		}
	}
}
