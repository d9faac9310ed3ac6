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
	// First is the earlier access of a prediction, or the held one of a collision.
	First, Second int
	// Hold is the record at which First was held, or 0 in a prediction.
	Hold int
	// Validated says that a sequence count tells the reader to discard what it read.
	Validated bool
	// Influenced says that Second's context had read a value written after First.
	Influenced bool
	// Stuck says that First cannot sleep, and so keeps the processor that Second ran on.
	Stuck bool
}

// effort ranks predictions by how hard they are to make collide.
func (p Pair) effort() int {
	if p.Stuck {
		return p.Second - p.First + trace.MaxRecords
	}
	return p.Second - p.First
}

// conflict reports whether two accesses to the same bytes are a data race if
// they are concurrent.
func conflict(a, b trace.Flags) bool {
	return (a | b).Has(trace.Write) && !(a & b).Has(trace.Marked)
}

// pairs keeps one Pair for each two sites and what may hide them.
type pairs map[sites]Pair

type sites struct {
	first, second         trace.PC
	flags                 [2]trace.Flags
	validated, influenced bool
}

// add keeps the easier of two.
func (p pairs) add(t trace.Trace, pair Pair) {
	const sorting = trace.InDataRace | trace.InSequence | trace.Unchanged | trace.Write
	a, b := &t[pair.First], &t[pair.Second]
	key := sites{a.PC, b.PC, [2]trace.Flags{a.Flags & sorting, b.Flags & sorting}, pair.Validated, pair.Influenced}
	if old, seen := p[key]; !seen || pair.effort() < old.effort() {
		p[key] = pair
	}
}

// sorted returns the easiest pairs first.
func (p pairs) sorted() []Pair {
	return slices.SortedFunc(maps.Values(p), func(a, b Pair) int {
		return cmp.Or(
			cmp.Compare(a.effort(), b.effort()), cmp.Compare(a.First, b.First), cmp.Compare(a.Second, b.Second))
	})
}
