package detect

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

// Predict returns the conflicts that no lock and no ordering keeps apart, and
// that could therefore collide in some interleaving of the run.
func Predict(t trace.Trace) []Pair {
	p := predictor{trace: t, locks: lockset.NewTracker(t), found: pairs{}}
	for seq, r := range t {
		switch r.Kind {
		case trace.Access:
			p.access(seq, r)
		case trace.Call, trace.Edge:
		default:
			p.locks.Apply(seq, r)
			p.order.Apply(r)
			p.history.apply(r)
		}
	}
	return p.found.sorted()
}

type predictor struct {
	trace   trace.Trace
	locks   *lockset.Tracker
	order   order.Order
	history history
	found   pairs
}

// races is the definition of a predicted race, for an access and a later one at now.
func races(earlier, later *access, now order.Point) bool {
	return !now.Follows(earlier.slot, earlier.time) &&
		earlier.mask&later.mask != 0 &&
		conflict(earlier.flags, later.flags) &&
		!pinnedTogether(earlier, later) &&
		!earlier.locks.Excludes(later.locks)
}

// pinnedTogether is how per-CPU data is locked: neither side can lose its processor to the other.
func pinnedTogether(a, b *access) bool {
	return a.cpu == b.cpu && (a.flags & b.flags).Has(trace.Pinned)
}

func (p *predictor) access(seq int, r trace.Record) {
	now := p.order.Access(seq, r.Context)
	this := access{pc: r.PC, time: now.Time, slot: now.Slot, locks: p.locks.Of(r.Context), flags: r.Flags, cpu: r.CPU}
	for this.word, this.mask = range r.Words() {
		w := p.history.At(this.word)
		p.check(w.writes, &this, now)
		if r.Writes() {
			p.check(w.reads, &this, now)
		}
		// Following a pointer comes after the store that published it.
		if w.lastWrite.Time != 0 && r.Flags.Has(trace.Pointer) {
			p.order.Observe(r.Context, w.lastWrite)
		}
		if r.Writes() {
			w.lastWrite = now
		}
		p.history.remember(w, &this)
	}
}

func (p *predictor) check(earlier, this *access, now order.Point) {
	for ; earlier != nil; earlier = earlier.next {
		if races(earlier, this, now) {
			p.found.add(p.trace, Pair{First: int(earlier.time - 1), Second: int(this.time - 1)})
		}
	}
}
