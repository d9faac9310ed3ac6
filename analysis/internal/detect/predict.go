package detect

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

// Predict returns the conflicts that no lock and no ordering keeps apart, and
// that could therefore collide in some interleaving of the run.
func Predict(t trace.Trace, without Parts) []Pair {
	p := predictor{trace: t, without: without, locks: lockset.NewTracker(t), found: pairs{}, unlocks: map[section]order.Point{}}
	for seq, r := range t {
		switch r.Kind {
		case trace.Access:
			p.access(seq, r)
		case trace.Call:
			p.stacks.enter(r.Addr, order.Time(seq+1))
		case trace.Edge:
		default:
			p.synchronise(seq, r)
		}
	}
	return p.found.sorted()
}

type predictor struct {
	trace   trace.Trace
	without Parts
	locks   *lockset.Tracker
	order   order.Order
	history history
	stacks  stacks
	unlocks map[section]order.Point
	found   pairs
}

// A section is the last time that one context held one lock.
type section struct {
	lock lockset.Lock
	slot order.Slot
}

// races is the definition of a predicted race, for an access and a later one at now.
func races(earlier, later *access, now order.Point) bool {
	return !now.Follows(earlier.slot, earlier.time) &&
		earlier.mask&later.mask != 0 &&
		conflict(earlier.flags, later.flags) &&
		!earlier.cpu.Excludes(later.cpu) &&
		!earlier.locks.Excludes(later.locks)
}

func (p *predictor) synchronise(seq int, r trace.Record) {
	if !p.without.Has(Locksets) {
		p.locks.Apply(seq, r)
	}
	if r.Kind == trace.Unlock && !r.Flags.Has(trace.RCULock) {
		now := p.order.Now(r.Context)
		p.unlocks[section{lockset.LockOf(r), now.Slot}] = now
	}
	if p.without.Has(partOf(r)) {
		r.Addr = 0 // no key, and so no ordering and no object
	}
	p.order.Apply(r)
	p.history.apply(r)
}

func (p *predictor) access(seq int, r trace.Record) {
	now, locks := p.order.Access(seq, r.Context), p.locks.Of(r.Context)
	this := access{pc: r.PC, time: now.Time, slot: now.Slot, locks: locks, flags: locks.Marking(r), cpu: r.CPU}
	if p.without.Has(PerCPU) {
		this.cpu = 0
	}
	for this.word, this.mask = range r.Words() {
		w := p.history.At(this.word)
		if locks != nil && !now.InfluencedBy(w.lastWrite.Slot, w.lastWrite.Time) && (!w.shared || p.stacks.has(this.word)) {
			now = p.takeOver(w, r.Context, locks)
		}
		p.check(w.writes, &this, now)
		if r.Writes() {
			p.check(w.reads, &this, now)
		}
		if r.Flags.Has(trace.Read) && !now.Follows(w.lastWrite.Slot, w.lastWrite.Time) {
			p.readFrom(w, r, locks)
		}
		if r.Writes() {
			w.lastWrite, w.lastLocks = now, locks
		}
		p.history.remember(w, &this)
	}
}

// takeOver is for memory that was one context's own. If that context has since been
// under a lock that this one holds, it may have put the object in a list or a tree
// there, with code that is outside the scope.
func (p *predictor) takeOver(w *word, context trace.ContextID, locks *lockset.Set) order.Point {
	for held := range locks.All() {
		if unlock := p.unlocks[section{held.Lock, w.lastWrite.Slot}]; unlock.Time >= w.lastWrite.Time {
			p.order.Influence(context, unlock)
		}
	}
	return p.order.Now(context)
}

// readFrom orders a read after the write whose value it gets.
func (p *predictor) readFrom(w *word, r trace.Record, locks *lockset.Set) {
	// Nobody can follow a pointer before the store that published it.
	if r.Flags.Has(trace.Pointer) && !p.without.Has(Publication) {
		p.order.Synchronise(r.Context, w.lastWrite)
	}
	p.order.Influence(r.Context, w.lastWrite)
	// Under a lock, the reader could not get the value before the writer's section ended.
	for held := range w.lastLocks.All() {
		if locks.Blocks(held) {
			p.order.Influence(r.Context, p.unlocks[section{held.Lock, w.lastWrite.Slot}])
		}
	}
}

func (p *predictor) check(lanes *lane, this *access, now order.Point) {
	for l := lanes; l != nil; l = l.next {
		if now.Follows(l.slot, l.latest) {
			continue
		}
		for earlier := l.accesses; earlier != nil; earlier = earlier.next {
			if races(earlier, this, now) && (p.without.Has(Reuse) || !p.stacks.reused(this.word, earlier.time)) {
				influenced := now.InfluencedBy(earlier.slot, earlier.time)
				p.found.add(p.trace, Pair{First: int(earlier.time - 1), Second: int(this.time - 1), Influenced: influenced})
			}
		}
	}
}
