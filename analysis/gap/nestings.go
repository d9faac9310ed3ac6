package gap

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// nestings finds the gaps at which an episode has one sleeping lock and takes another, and a
// second call has both too. Whether that closes a cycle is left to the run: a lock that is
// only tried here may be waited for once it is taken, and a shared one has writers.
func (s *survey) nestings(e *episode) {
	done := map[*lockset.Set]bool{}
	for i, seq := range e.seqs {
		r, held := &s.Trace[seq], s.Locks.At(int(seq))
		if r.Kind != trace.Lock || held == nil || done[held] || !s.isSleepingLock(r) {
			continue
		}
		done[held] = true
		for outer := range held.Below().All() {
			if !r.Flags.Has(trace.Tried) {
				s.inversions(e, i, outer, held.Held)
			}
			s.contentions(e, i, outer, held.Held)
		}
	}
}

// inversions finds the calls that take two locks the other way round. The gap is before the inner one.
func (s *survey) inversions(e *episode, i int, outer, inner lockset.Held) {
	at := s.pointAt(e, i)
	if at == none || outer.Lock == inner.Lock {
		return
	}
	for _, other := range s.taken[outer.Key()] {
		if other.turn == e.turn || !s.heldAt(other.seq).Blocks(inner) {
			continue
		}
		site := s.Trace[other.seq].PC
		g := gap{kind: messages.GapKind_GAP_KIND_INVERSION, at: at}
		g.id = identity(g.kind, append(s.innermost(int(e.seqs[i]), 4), site)...)
		// Two readers wait for each other only once a writer has queued between them.
		if writer, found := s.writerOf(outer); found && outer.Shared && s.Trace[other.seq].Flags.Has(trace.Shared) {
			g.intruders = []uint32{uint32(writer.turn)}
		}
		g.intruders = append(g.intruders, uint32(other.turn))
		g.aims = []uint32{uint32(site)}
		s.add(e, g)
	}
}

func (s *survey) writerOf(lock lockset.Held) (take, bool) {
	for _, t := range s.taken[lock.Key()] {
		if !s.Trace[t.seq].Flags.Has(trace.Shared) {
			return t, true
		}
	}
	return take{}, false
}

// contentions finds the calls that share the outer lock, as two handles share a transaction, and then need the
// inner one. The gap is just inside that. They then wait there, and so does whoever waits for all to drop the outer.
func (s *survey) contentions(e *episode, i int, outer, inner lockset.Held) {
	if !outer.Shared {
		return
	}
	at := s.pointAfter(e, i)
	if at == none || !s.heldAt(at).Blocks(lockset.Held{Lock: inner.Lock}) {
		return
	}
	g := gap{kind: messages.GapKind_GAP_KIND_CONTENTION, at: at}
	g.id = identity(g.kind, s.innermost(int(e.seqs[i]), 2)...)
	for _, other := range s.taken[inner.Key()] {
		r := &s.Trace[other.seq]
		waits := !r.Flags.Has(trace.Tried) && (!inner.Shared || !r.Flags.Has(trace.Shared))
		shares := s.heldAt(other.seq).Blocks(lockset.Held{Lock: outer.Lock})
		if other.turn != e.turn && waits && shares && !s.keepsOut(s.Locks.At(int(e.seqs[i])).Below(), other.seq) {
			g.aimAt(other.turn, r.PC)
		}
	}
	if len(g.aims) > 0 {
		s.add(e, g)
	}
}
