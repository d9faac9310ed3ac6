// Package coverage takes the branch and alias coverage of traces, and merges
// it. Both are exact sets: nothing is hashed into a bitmap.
package coverage

import (
	"iter"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Pair packs two pcs into one element of coverage.
func Pair(from, to trace.PC) uint64 { return uint64(from)<<32 | uint64(to) }

// Of returns the coverage of a valid trace, sorted.
func Of(t trace.Trace) *messages.Coverage {
	return &messages.Coverage{Branches: sortedSet(branches(t)), Aliases: sortedSet(aliases(t))}
}

// occurrences yields the elements of a trace, each with its seq, as often as they occur.
type occurrences = iter.Seq2[int, uint64]

func sortedSet(all occurrences) (elements []uint64) {
	for _, element := range all {
		elements = append(elements, element)
	}
	slices.Sort(elements)
	return slices.Compact(elements)
}

func branches(t trace.Trace) occurrences {
	return func(yield func(int, uint64) bool) {
		for seq := range t {
			if r := &t[seq]; r.Kind == trace.Edge && !yield(seq, Pair(trace.PC(r.Addr), r.PC)) {
				return
			}
		}
	}
}

// lastWrites holds, for each byte of a word, one more than the seq of its last write.
type lastWrites [8]uint32

// aliases yields a pair for each read of a byte that another context wrote last.
func aliases(t trace.Trace) occurrences {
	return func(yield func(int, uint64) bool) {
		var memory trace.Shadow[lastWrites]
		for seq, r := range t {
			if r.Kind == trace.Alloc {
				memory.Forget(r) // a new object shares nothing with the old one
			} else if r.Kind == trace.Access && !access(t, seq, &memory, yield) {
				return
			}
		}
	}
}

func access(t trace.Trace, seq int, memory *trace.Shadow[lastWrites], yield func(int, uint64) bool) bool {
	r, seen := &t[seq], uint32(0)
	for addr, mask := range r.Words() {
		word := memory.At(addr)
		for i, last := range word {
			if mask&(1<<i) == 0 {
				continue
			}
			if r.Flags.Has(trace.Read) && last != 0 && last != seen {
				if seen = last; t[last-1].Context != r.Context && !yield(seq, Pair(t[last-1].PC, r.PC)) {
					return false
				}
			}
			if r.Writes() {
				word[i] = uint32(seq) + 1
			}
		}
	}
	return true
}
