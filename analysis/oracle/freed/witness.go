package freed

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages/trace"
)

const pageSize = 4096

func isPages(r *trace.Record) bool { return r.Addr%pageSize == 0 && r.Size%pageSize == 0 }

// freeMemory knows which bytes have been freed and not allocated again. A seq of 0 stands for none.
type freeMemory struct {
	words trace.Shadow[int32] // the Free of a small object
	pages trace.Shadow[page]  // each has one word of it
}

type page struct {
	free     int32 // of the whole page
	hasSmall bool  // spares most accesses a look at words
}

func (m *freeMemory) page(addr trace.Addr) *page { return m.pages.At(addr / pageSize * 8) }

// freedBy returns the Free record of an address.
func (m *freeMemory) freedBy(addr trace.Addr) int {
	p := m.page(addr)
	if p.hasSmall && *m.words.At(addr) != 0 {
		return int(*m.words.At(addr))
	}
	return int(p.free)
}

func (m *freeMemory) free(seq int, r *trace.Record) {
	if isPages(r) {
		for addr := r.Addr; addr < r.Addr+trace.Addr(r.Size); addr += pageSize {
			m.page(addr).free = int32(seq)
		}
		return
	}
	for word := range r.Words() {
		*m.words.At(word) = int32(seq)
		m.page(word).hasSmall = true
	}
}

func (m *freeMemory) allocate(r *trace.Record) {
	m.words.Forget(*r)
	for addr := r.Addr &^ (pageSize - 1); addr < r.Addr+trace.Addr(r.Size); addr += pageSize {
		m.page(addr).free = 0
	}
}

// isSecondFree tells one from the free of a slab's pages, whose objects have all been freed before.
func isSecondFree(run *index.Run, p pair) bool {
	ofPages := func(seq int) bool {
		frames := run.Site(run.Trace[seq].PC).Frames
		return len(frames) > 0 && frames[len(frames)-1].File == "mm/page_alloc.c"
	}
	return run.Trace[p.use].Addr == run.Trace[p.free].Addr && ofPages(p.use) == ofPages(p.free)
}

// lateUses returns the first use of freed memory by each context.
var lateUses = index.PerRun(func(run *index.Run) (late []pair) {
	var memory freeMemory
	seen := map[trace.ContextID]bool{}
	check := func(seq int, r *trace.Record) {
		free := memory.freedBy(r.Addr)
		if free != 0 && !seen[r.Context] && (r.Kind != trace.Free || isSecondFree(run, pair{seq, free})) {
			seen[r.Context] = true
			late = append(late, pair{seq, free})
		}
	}
	for seq := range run.Trace {
		switch r := &run.Trace[seq]; r.Kind {
		case trace.Access, trace.Lock, trace.Unlock:
			check(seq, r)
		case trace.Free:
			check(seq, r)
			memory.free(seq, r)
		case trace.Alloc:
			memory.allocate(r)
		default:
		}
	}
	return late
})
