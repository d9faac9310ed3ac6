package detect

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

// An access is the part of a record that lies in one word.
type access struct {
	next  *access
	locks *lockset.Set
	word  trace.Addr
	pc    trace.PC
	time  order.Time
	slot  order.Slot
	mask  trace.Mask
	flags trace.Flags
	cpu   trace.CPU
}

func (a *access) repeats(b *access) bool {
	return a.word == b.word && a.pc == b.pc && a.slot == b.slot && a.locks == b.locks &&
		a.mask == b.mask && a.flags == b.flags && a.cpu == b.cpu
}

// A lane is one slot's reads or writes of one word. Whoever comes after its latest
// comes after them all, which spares a search through a busy word's long past.
type lane struct {
	next     *lane
	accesses *access
	latest   order.Time
	slot     order.Slot
}

type word struct {
	reads, writes *lane
	lastWrite     order.Point
	lastLocks     *lockset.Set // of that write
	since         order.Time   // of the first access to the object that lives here now
	shared        bool         // a second context has touched that object here
	firstSlot     order.Slot
}

// history keeps every distinct access to each word. Of an access that repeats
// it keeps the last, which races with whatever later access an earlier one would.
type history struct {
	trace.Shadow[word]
	recent   [1 << 14]*access // finds repeats without a search; a miss costs a duplicate
	accesses pool[access]
	lanes    pool[lane]
}

func (h *history) apply(r trace.Record) {
	if r.Kind == trace.Alloc {
		h.Forget(r)
	}
}

func (h *history) remember(w *word, a *access) {
	if w.since == 0 {
		w.since, w.firstSlot = a.time, a.slot
	}
	w.shared = w.shared || a.slot != w.firstSlot
	own := h.laneOf(w, a)
	own.latest = a.time
	const spread = 0x9e3779b97f4a7c15
	recent := &h.recent[(uint64(a.word)^uint64(a.pc)<<24^uint64(a.slot)<<12)*spread>>50]
	if old := *recent; old != nil && old.time >= w.since && old.repeats(a) {
		old.time = a.time
		return
	}
	kept := h.accesses.put(*a)
	kept.next, own.accesses, *recent = own.accesses, kept, kept
}

func (h *history) laneOf(w *word, a *access) *lane {
	first := &w.reads
	if a.flags.Has(trace.Write) {
		first = &w.writes
	}
	for l := *first; l != nil; l = l.next {
		if l.slot == a.slot {
			return l
		}
	}
	*first = h.lanes.put(lane{next: *first, slot: a.slot})
	return *first
}

// A pool allocates many small things at once.
type pool[T any] []T

func (p *pool[T]) put(value T) *T {
	if len(*p) == cap(*p) {
		*p = make([]T, 0, 4096)
	}
	*p = append(*p, value)
	return &(*p)[len(*p)-1]
}
