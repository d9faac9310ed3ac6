package explain

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages/trace"
)

// CanWait reports whether the later side of a prediction could come while the earlier is held at its access.
func CanWait(run *scene.Run, s scene.Scene) bool { return !s.Stuck && !blocked(run, s) }

func blocked(run *scene.Run, s scene.Scene) bool {
	return slices.ContainsFunc(slices.Collect(run.Locks.At(s.First).All()), inTheWay(run, s))
}

// inTheWay tells the locks that would keep the later side from its access, if the earlier did not give them up.
func inTheWay(run *scene.Run, s scene.Scene) func(lockset.Held) bool {
	taken := run.Locks.Taken(s.First, s.Second)
	return func(h lockset.Held) bool {
		return slices.ContainsFunc(taken, func(seq int32) bool {
			r := &run.Trace[seq]
			return r.Addr == h.Addr && r.Context == s.B.Context && lockset.LockOf(r) == h.Lock && (!h.Shared || !r.Flags.Has(trace.Shared))
		})
	}
}

// gates returns the accesses at which the earlier side of a prediction can wait without being in the
// later's way: before it takes a lock that the later takes, and before it takes any lock.
func gates(run *scene.Run, s scene.Scene) (found []int) {
	t, last, held := run.Trace, s.First, slices.Collect(run.Locks.At(s.First).All())
	for _, matters := range []func(lockset.Held) bool{inTheWay(run, s), func(lockset.Held) bool { return true }} {
		if gate := lastFree(t, s.First, held, matters); gate >= 0 && gate != last && t[gate].PC != s.B.PC {
			found, last = append(found, gate), gate
		}
	}
	return found
}

// lastFree goes back from an access, undoing its context's locking, to the last
// at which it could sleep and held no lock that matters. It returns -1 if there is none.
func lastFree(t trace.Trace, from int, held []lockset.Held, matters func(lockset.Held) bool) int {
	held = slices.Clone(held)
	inRCU := func(h lockset.Held) bool { return h.Kind == trace.RCULock }
	return lastBefore(t, from+1, func(r *trace.Record) bool {
		switch {
		case r.Context != t[from].Context:
		case r.Kind == trace.Lock, r.Kind == trace.SeqBegin:
			if i := slices.IndexFunc(held, func(h lockset.Held) bool { return h.Lock == lockset.LockOf(r) }); i >= 0 {
				held = slices.Delete(held, i, i+1)
			}
		case r.Kind == trace.Unlock && !r.Flags.Has(trace.BitLock):
			held = append(held, lockset.Held{Lock: lockset.LockOf(r)})
		case r.Kind == trace.Access:
			return r.CPU.Shield() == 0 && !slices.ContainsFunc(held, inRCU) && !slices.ContainsFunc(held, matters)
		}
		return false
	})
}
