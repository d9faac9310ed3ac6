package detect

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

// Predict returns the conflicts that no lock and no ordering keeps apart, and
// that could therefore collide in some interleaving of the run.
func Predict(t trace.Trace, locks *lockset.Sets, without Parts) []Pair {
	if without.Has(Locksets) {
		locks = nil
	}
	p := predictor{without: without, found: pairs{}, unlocks: map[section]order.Point{}}
	p.trace = t
	p.locks = locks
	p.log = make([]entry, 1, 1+len(t))
	for seq := range t {
		switch r := &t[seq]; r.Kind {
		case trace.Access:
			p.access(seq, r)
		case trace.Call:
			p.stacks.enter(r.Addr, order.TimeOf(seq))
		case trace.Edge, trace.Changed:
		default:
			p.synchronise(r)
		}
	}
	return p.found.sorted()
}

type predictor struct {
	history
	without Parts
	order   order.Order
	stacks  stacks
	unlocks map[section]order.Point
	found   pairs
}

// A section is the last time that one context held one lock.
type section struct {
	lock lockset.Key
	slot order.Slot
}

// races is the definition of a predicted race, for two accesses that nothing orders.
func (p *predictor) races(a, b *manner) bool {
	return a.mask&b.mask != 0 &&
		conflict(a.flags, b.flags) &&
		(!a.cpu.Excludes(b.cpu) || p.without.Has(PerCPU)) &&
		!a.locks.Excludes(b.locks)
}

func (p *predictor) synchronise(r *trace.Record) {
	if r.Kind == trace.Unlock && !r.Flags.Has(trace.RCULock) && p.locks != nil {
		now := p.order.Now(r.Context)
		p.unlocks[section{lockset.LockOf(r).Key(), now.Slot}] = now
	}
	if p.without != 0 && p.without.Has(partOf(r)) {
		keyless := *r
		keyless.Addr = 0 // and so no ordering and no object
		r = &keyless
	}
	p.order.Apply(r)
	if r.Kind == trace.Alloc {
		p.Forget(*r)
	}
}

func (p *predictor) access(seq int, r *trace.Record) {
	now, writes := p.order.Access(seq, r.Context), r.Flags.Has(trace.Write)
	for addr, end := r.Addr&^7, r.Addr+trace.Addr(r.Size); addr < end; addr += 8 {
		w := p.At(addr)
		if !w.precedes(now, writes) {
			now = p.contend(w, addr, r, now)
		}
		if writes {
			w.lastWrite = now
		} else if !now.Follows(w.last) {
			w.tangled = true
		}
		p.remember(w, addr, now.Epoch)
	}
}

// contend is for an access that may be concurrent with an earlier one to its word.
func (p *predictor) contend(w *word, addr trace.Addr, r *trace.Record, now order.Point) order.Point {
	this := p.mannerOf(now.Time, addr)
	if this.locks != nil && !now.InfluencedBy(w.lastWrite.Epoch) && (!w.shared || p.stacks.has(addr)) {
		now = p.takeOver(w, r.Context, this.locks)
	}
	writes := r.Flags.Has(trace.Write)
	if writes {
		w.tangled, w.tangledWrites = false, false
	}
	for l := p.lanesOf(w, addr); l != nil; l = l.next {
		if (writes || l.writes) && !now.Follows(l.latest) {
			w.tangled = true
			w.tangledWrites = w.tangledWrites || writes && l.writes
			p.check(l, addr, &this, now)
		}
	}
	if r.Flags.Has(trace.Read) && !now.Follows(w.lastWrite.Epoch) {
		p.readFrom(w.lastWrite, r, this.locks)
	}
	return now
}

func (p *predictor) check(l *lane, addr trace.Addr, this *manner, now order.Point) {
	for earlier := l.accesses; earlier != nil; earlier = earlier.next {
		then := order.Epoch{Slot: l.latest.Slot, Time: earlier.time}
		if now.Follows(then) || !p.races(&earlier.manner, this) {
			continue
		}
		if p.without.Has(Reuse) || !p.stacks.reused(addr, then.Time) {
			p.found.add(p.trace, Pair{
				First: then.Time.Seq(), Second: now.Time.Seq(),
				Influenced: now.InfluencedBy(then), Stuck: earlier.keeps(this.cpu),
			})
		}
	}
}

// takeOver is for memory that was one context's own. If that context has since been
// under a lock that this one holds, it may have put the object in a list or a tree
// there, with code that is outside the scope.
func (p *predictor) takeOver(w *word, context trace.ContextID, locks *lockset.Set) order.Point {
	for held := range locks.All() {
		if unlock := p.unlocks[section{held.Key(), w.lastWrite.Slot}]; unlock.Time >= w.lastWrite.Time {
			p.order.Influence(context, unlock)
		}
	}
	return p.order.Now(context)
}

// readFrom orders a read after the write whose value it gets.
func (p *predictor) readFrom(write order.Point, r *trace.Record, locks *lockset.Set) {
	// Nobody can follow a pointer before the store that published it.
	if r.Flags.Has(trace.Pointer) && !p.without.Has(Publication) {
		p.order.Synchronise(r.Context, write)
	}
	p.order.Influence(r.Context, write)
	// Under a lock, the reader could not get the value before the writer's section ended.
	for held := range p.locks.At(write.Time.Seq()).All() {
		if locks.Blocks(held) {
			p.order.Influence(r.Context, p.unlocks[section{held.Key(), write.Slot}])
		}
	}
}
