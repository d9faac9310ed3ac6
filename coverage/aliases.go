package coverage

import (
	"math/bits"

	"github.com/fsrace/fsrace/messages/trace"
)

// aliases yields a pair for each read of a byte that another context wrote last. It leaves out most repeats.
func aliases(t trace.Trace) occurrences {
	return func(yield func(int, uint64) bool) {
		f := flow{trace: t}
		for seq := range t {
			if r := &t[seq]; r.Kind == trace.Access {
				f.access(seq, r)
			} else if r.Kind == trace.Alloc {
				f.memory.Forget(*r) // a new object shares nothing with the old one
			}
		}
		for _, found := range f.found {
			if !yield(found.seq, found.pair) {
				return
			}
		}
	}
}

// A flow follows values from their writes to their reads.
type flow struct {
	trace  trace.Trace
	memory trace.Shadow[lastWrites]
	recent [1 << 12]uint64
	found  []alias
}

type alias struct {
	seq  int
	pair uint64
}

type lastWrites struct {
	bytes  [8]uint32       // one more than the seq of each one's last write
	author trace.ContextID // of all those, or several
}

const several = ^trace.ContextID(0)

func (f *flow) access(seq int, r *trace.Record) {
	end := r.Addr + trace.Addr(r.Size)
	for addr := r.Addr &^ 7; addr < end; addr += 8 {
		word := f.memory.At(addr)
		if word.author != 0 && word.author != r.Context && r.Flags.Has(trace.Read) {
			f.read(seq, word, r.MaskOf(addr))
		}
		if r.Flags.Has(trace.Write) {
			word.write(uint32(seq)+1, r.Context, r.MaskOf(addr))
		}
	}
}

func (f *flow) read(seq int, word *lastWrites, mask trace.Mask) {
	r := &f.trace[seq]
	for seen := uint32(0); mask != 0; mask &= mask - 1 {
		last := word.bytes[firstByte(mask)]
		if last == seen || last == 0 {
			continue
		}
		write := &f.trace[last-1]
		pair := Pair(write.PC, r.PC)
		if recent := &f.recent[trace.Spread(pair, 12)]; *recent != pair && write.Context != r.Context {
			*recent = pair
			f.found = append(f.found, alias{seq, pair})
		}
		seen = last
	}
}

func (w *lastWrites) write(last uint32, context trace.ContextID, mask trace.Mask) {
	if mask == 0xff {
		w.bytes = [8]uint32{last, last, last, last, last, last, last, last}
		w.author = context
		return
	}
	if w.author != 0 && w.author != context {
		context = several
	}
	w.author = context
	for ; mask != 0; mask &= mask - 1 {
		w.bytes[firstByte(mask)] = last
	}
}

func firstByte(mask trace.Mask) int { return bits.TrailingZeros8(uint8(mask)) & 7 }
