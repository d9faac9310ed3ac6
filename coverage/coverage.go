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
	return &messages.Coverage{
		Branches: sortedSet(branches(t)), Aliases: sortedSet(aliases(t)), Orders: sortedSet(orders(t)),
	}
}

// occurrences yields the elements of a trace, each with its seq, and some more than once.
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
