package detect

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages/trace"
)

// Collisions returns the conflicts in which one context was held just before
// its access while another made its own. That needs no model of ordering: the
// two were concurrent. First is the Hold record.
func Collisions(t trace.Trace) []Pair {
	if !slices.ContainsFunc(t, func(r trace.Record) bool { return r.Kind == trace.Hold }) {
		return nil
	}
	found, locks := pairs{}, lockset.NewTracker(t)
	var holds []int
	for seq, r := range t {
		locks.Apply(seq, r)
		if r.Kind != trace.Hold && r.Kind != trace.Access {
			continue
		}
		// A held context's next access is the one that it was held at.
		holds = slices.DeleteFunc(holds, func(hold int) bool { return t[hold].Context == r.Context })
		for _, hold := range holds {
			if held := t[hold]; held.Overlaps(r) && conflict(held.Flags, r.Flags) {
				found.add(t, Pair{hold, seq, locks.Of(held.Context).Excludes(locks.Of(r.Context))})
			}
		}
		if r.Kind == trace.Hold {
			holds = append(holds, seq)
		}
	}
	return found.sorted()
}
