package explain

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/messages/trace"
)

// CanWait reports whether the later side of a prediction could come while the earlier is held at its access.
func CanWait(run *conflict.Run, c conflict.Conflict) bool { return !c.Stuck && !blocked(run, c) }

func blocked(run *conflict.Run, c conflict.Conflict) bool {
	return slices.ContainsFunc(slices.Collect(run.Locks.At(c.First).All()), inTheWay(run, c))
}

// inTheWay tells the locks that would keep the later side from its access, if the earlier did not give them up.
func inTheWay(run *conflict.Run, c conflict.Conflict) func(lockset.Held) bool {
	taken := run.Locks.Taken(c.First, c.Second)
	return func(h lockset.Held) bool {
		return slices.ContainsFunc(taken, func(seq int32) bool {
			r := &run.Trace[seq]
			return r.Addr == h.Addr && r.Context == c.B.Context && lockset.LockOf(r) == h.Lock &&
				(!h.Shared || !r.Flags.Has(trace.Shared))
		})
	}
}

// gates returns the accesses at which the earlier side of a prediction can wait without being in the
// later's way: before it takes a lock that the later takes, and before it takes any lock.
func gates(run *conflict.Run, c conflict.Conflict) (found []int) {
	t := run.Trace
	last := c.First
	held := slices.Collect(run.Locks.At(c.First).All())
	for _, matters := range []func(lockset.Held) bool{inTheWay(run, c), func(lockset.Held) bool { return true }} {
		if gate := lastFree(run, c.First, held, matters); gate >= 0 && gate != last && t[gate].PC != c.B.PC {
			found = append(found, gate)
			last = gate
		}
	}
	return found
}

// lastFree goes back from an access, undoing its context's locking, to the last
// at which it could sleep and held no lock that matters. It returns -1 if there is none.
func lastFree(run *conflict.Run, from int, held []lockset.Held, matters func(lockset.Held) bool) int {
	held = slices.Clone(held)
	inRCU := func(h lockset.Held) bool { return h.Kind == trace.RCULock }
	return run.LastBefore(from+1, func(r *trace.Record) bool {
		switch {
		case r.Context != run.Trace[from].Context:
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
