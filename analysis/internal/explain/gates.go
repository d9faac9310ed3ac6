package explain

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// gates returns where the first side of a prediction can wait without being in
// the second's way: before it takes a lock that the second takes later, and
// before it takes any lock. Blocked says that at its own access it is in the way.
func gates(t trace.Trace, first, second int, locks *lockset.Set) (blocked bool, found []*messages.Gate) {
	wanted := map[lockset.Lock]bool{} // true if for writing
	for seq := first; seq < second; seq++ {
		if r := &t[seq]; r.Kind == trace.Lock && r.Context == t[second].Context {
			wanted[lockset.LockOf(r)] = wanted[lockset.LockOf(r)] || !r.Flags.Has(trace.Shared)
		}
	}
	inTheWay := func(h lockset.Held) bool {
		forWriting, isWanted := wanted[h.Lock]
		return isWanted && (forWriting || !h.Shared)
	}
	held := slices.Collect(locks.All())
	blocked = slices.ContainsFunc(held, inTheWay)
	last := first
	for _, matters := range []func(lockset.Held) bool{inTheWay, func(lockset.Held) bool { return true }} {
		if gate := lastFree(t, first, held, matters); gate >= 0 && gate != last && t[gate].PC != t[second].PC {
			found = append(found, &messages.Gate{Pc: uint32(t[gate].PC), Visit: visits(t[:gate], t[gate].PC), PartnerVisit: visits(t[:gate], t[second].PC)})
			last = gate
		}
	}
	return blocked, found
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

func visits(t trace.Trace, pc trace.PC) (n uint32) {
	for i := range t {
		if t[i].PC == pc && t[i].Kind == trace.Access {
			n++
		}
	}
	return n
}
