package detect

import "github.com/fsrace/fsrace/messages/trace"

// Parts is a set of the things that the predictor knows about the kernel.
// Leaving one out shows what it is worth.
type Parts uint32

// The parts that are no family of ordering. Those come below, by their number.
const (
	Locksets Parts = 1 << (24 + iota)
	PerCPU
	Publication
	Reuse
)

// Ordering returns the part that is one family.
func Ordering(f trace.Family) Parts { return 1 << f & (Locksets - 1) }

// AllOrdering returns every family, and publication by pointer.
func AllOrdering() Parts { return (Locksets - 1) | Publication }

// Has reports whether any of the wanted parts is in the set.
func (p Parts) Has(wanted Parts) bool { return p&wanted != 0 }

// partOf returns the part by which a record orders, or starts an object's history.
func partOf(r *trace.Record) Parts {
	switch r.Kind {
	case trace.Release, trace.Acquire, trace.Begin, trace.End:
		return Ordering(r.Family())
	case trace.Lock, trace.Unlock:
		if r.Flags.Has(trace.RCULock) {
			return Ordering(trace.RCU)
		}
		return Ordering(trace.Wait) // for a bit to clear
	case trace.Alloc:
		return Reuse
	default:
		return 0
	}
}
