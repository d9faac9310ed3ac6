// Package coverage takes the branch and alias coverage of traces, and merges
// it. Both are exact sets: nothing is hashed into a bitmap.
package coverage

import (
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

func sortedSet(elements []uint64) []uint64 {
	slices.Sort(elements)
	return slices.Compact(elements)
}

func branches(t trace.Trace) (edges []uint64) {
	for _, r := range t {
		if r.Kind == trace.Edge {
			edges = append(edges, Pair(trace.PC(r.Addr), r.PC))
		}
	}
	return edges
}

// lastWrites holds, for each byte of a word, one more than the seq of its last write.
type lastWrites [8]uint32

// aliases returns a pair for each read of a byte that another context wrote last.
func aliases(t trace.Trace) (pairs []uint64) {
	var memory trace.Shadow[lastWrites]
	for seq, r := range t {
		if r.Kind == trace.Alloc {
			memory.Forget(r) // a new object shares nothing with the old one
		}
		if r.Kind != trace.Access {
			continue
		}
		var seen uint32
		for addr, mask := range r.Words() {
			word := memory.At(addr)
			for i, last := range word {
				if mask&(1<<i) == 0 {
					continue
				}
				if r.Flags.Has(trace.Read) && last != 0 && last != seen {
					if seen = last; t[last-1].Context != r.Context {
						pairs = append(pairs, Pair(t[last-1].PC, r.PC))
					}
				}
				if r.Writes() {
					word[i] = uint32(seq) + 1
				}
			}
		}
	}
	return pairs
}
