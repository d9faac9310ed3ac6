package detect

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

// history keeps every access to each word. Few words are ever touched out of order, so
// an access is only logged at first. A word's log is sorted into lanes when it has to be searched.
type history struct {
	trace.Shadow[word]
	trace    trace.Trace
	locks    *lockset.Sets
	log      []entry          // from 1
	recent   [1 << 12]*access // finds repeats without a search; a miss costs a duplicate
	accesses pool[access]
	lanes    pool[lane]
}

type entry struct {
	order.Epoch
	previous int32 // of the same word
}

// Like FastTrack's epochs, a word's last access stands for all before it while it follows them.
type word struct {
	lastWrite     order.Point
	last          order.Epoch
	lanes         *lane
	logged        int32
	tangled       bool // the last access may not follow all the others
	tangledWrites bool // nor the last write all other writes
	shared        bool // a second context has touched the object that lives here now
}

// precedes reports whether all that an access could conflict with is known to come before it.
func (w *word) precedes(now order.Point, writes bool) bool {
	if writes {
		return !w.tangled && now.Follows(w.last)
	}
	return !w.tangledWrites && now.Follows(w.lastWrite.Epoch)
}

// A lane is one slot's distinct reads or writes of one word. Whoever comes after its
// latest comes after them all, which spares a search through a busy word's long past.
type lane struct {
	next     *lane
	accesses *access
	latest   order.Epoch
	writes   bool
}

// An access is the part of a record that lies in one word. Of one that repeats, a lane
// keeps the last, which races with whatever later access an earlier one would.
type access struct {
	manner
	next *access
	lane *lane
	time order.Time
}

type manner struct {
	locks *lockset.Set
	pc    trace.PC
	mask  trace.Mask
	flags trace.Flags
	cpu   trace.CPU
}

// keeps reports whether an access that is held keeps another from its processor.
func (m *manner) keeps(other trace.CPU) bool {
	return m.cpu.Number() == other.Number() && (m.cpu.Shield() > other.Level() || other.Level() == 0 && m.locks.InRCU())
}

func (h *history) mannerOf(at order.Time, addr trace.Addr) manner {
	r, locks := &h.trace[at.Seq()], h.locks.At(at.Seq())
	return manner{locks, r.PC, r.MaskOf(addr), locks.Marking(r), r.CPU}
}

func (h *history) remember(w *word, addr trace.Addr, now order.Epoch) {
	w.shared = w.shared || w.last.Time != 0 && w.last.Slot != now.Slot
	w.last = now
	// Long copies could make a log far larger than the trace.
	if len(h.log) == cap(h.log) {
		h.file(w, addr, now)
		return
	}
	h.log = append(h.log, entry{now, w.logged})
	w.logged = int32(len(h.log) - 1)
}

// lanesOf returns all of a word's past.
func (h *history) lanesOf(w *word, addr trace.Addr) *lane {
	for ; w.logged != 0; w.logged = h.log[w.logged].previous {
		h.file(w, addr, h.log[w.logged].Epoch)
	}
	return w.lanes
}

func (h *history) file(w *word, addr trace.Addr, at order.Epoch) {
	m := h.mannerOf(at.Time, addr)
	recent := &h.recent[trace.Spread(uint64(addr)^uint64(m.pc)<<24^uint64(at.Slot)<<12, 12)]
	own := h.laneOf(w, at.Slot, m.flags.Has(trace.Write))
	own.latest.Time = max(own.latest.Time, at.Time)
	if old := *recent; old != nil && old.lane == own && old.manner == m {
		old.time = max(old.time, at.Time)
		return
	}
	kept := h.accesses.new()
	*kept = access{m, own.accesses, own, at.Time}
	own.accesses = kept
	*recent = kept
}

func (h *history) laneOf(w *word, slot order.Slot, writes bool) *lane {
	for l := w.lanes; l != nil; l = l.next {
		if l.latest.Slot == slot && l.writes == writes {
			return l
		}
	}
	l := h.lanes.new()
	*l = lane{next: w.lanes, latest: order.Epoch{Slot: slot}, writes: writes}
	w.lanes = l
	return l
}

// A pool allocates many small things at once.
type pool[T any] []T

func (p *pool[T]) new() *T {
	if len(*p) == 0 {
		*p = make([]T, 1024)
	}
	next := &(*p)[0]
	*p = (*p)[1:]
	return next
}
