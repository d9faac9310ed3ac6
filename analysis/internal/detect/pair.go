// Package detect finds the pairs of accesses in a trace that race, by the
// kernel's definition: they conflict, they are concurrent, and at least one is plain.
package detect

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// A Pair is two racing records, by their seq.
type Pair struct {
	First, Second int
	// Validated says that a sequence count tells the reader to discard what it read.
	Validated bool
}

// conflict reports whether two accesses to the same bytes are a data race if
// they are concurrent.
func conflict(a, b trace.Flags) bool {
	return (a | b).Has(trace.Write) && !(a & b).Has(trace.Marked)
}

// pairs keeps one Pair for each two sites and what may hide them.
type pairs map[sites]Pair

type sites struct {
	first, second trace.PC
	flags         [2]trace.Flags
	validated     bool
}

// add prefers accesses close together, which are the easiest to make collide.
func (p pairs) add(t trace.Trace, pair Pair) {
	const sorting = trace.InDataRace | trace.InSequence
	a, b := &t[pair.First], &t[pair.Second]
	key := sites{a.PC, b.PC, [2]trace.Flags{a.Flags & sorting, b.Flags & sorting}, pair.Validated}
	if old, seen := p[key]; !seen || pair.Second-pair.First < old.Second-old.First {
		p[key] = pair
	}
}

// sorted returns the closest pairs first.
func (p pairs) sorted() []Pair {
	return slices.SortedFunc(maps.Values(p), func(a, b Pair) int {
		return cmp.Or(cmp.Compare(a.Second-a.First, b.Second-b.First), cmp.Compare(a.First, b.First))
	})
}
