package sitestat

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// LockOrders are the ways in which runs have taken one lock under another. The zero value has none.
type LockOrders struct{ known map[lockOrder]bool }

type lockOrder struct{ outer, inner taking }

// A taking is what a Lock record says, less the lock's address.
type taking struct {
	pc            trace.PC
	class         uint32
	shared, tried bool
}

// Add returns those of a run that are new. A read section of RCU or of a sequence count keeps nobody waiting,
// and so is in none.
func (o *LockOrders) Add(run *index.Run) (added []*messages.LockOrder) {
	type hold struct {
		context trace.ContextID
		lock    lockset.Key
	}
	if o.known == nil {
		o.known = map[lockOrder]bool{}
	}
	takings := map[hold]taking{}
	for _, seq := range run.Locks.Taken(0, len(run.Trace)) {
		r, held := &run.Trace[seq], run.Locks.At(int(seq))
		if lock := lockset.LockOf(r); lock.Kind == trace.RCULock || held == nil || held.Lock != lock {
			continue
		}
		inner := taking{r.PC, r.Size, held.Shared, r.Flags.Has(trace.Tried)}
		for lock := range held.Below().All() {
			outer, excludes := takings[hold{r.Context, lock.Key()}]
			outer.shared, outer.tried = lock.Shared, false
			if order := (lockOrder{outer, inner}); excludes && !o.known[order] {
				o.known[order] = true
				added = append(added, order.message())
			}
		}
		takings[hold{r.Context, held.Key()}] = inner
	}
	return added
}

func (o lockOrder) message() *messages.LockOrder {
	return &messages.LockOrder{
		Outer: &messages.LockSite{Pc: uint32(o.outer.pc), Class: o.outer.class}, OuterShared: o.outer.shared,
		Inner: &messages.LockSite{Pc: uint32(o.inner.pc), Class: o.inner.class}, InnerShared: o.inner.shared,
		OnlyTried: o.inner.tried,
	}
}
