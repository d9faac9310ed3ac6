package detect

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages/trace"
)

// A held access may be met by thousands from one loop. A few show all their values.
const maxPerSite = 4

type hold struct {
	seq   int
	flags trace.Flags
	met   []Pair
	sites map[trace.PC]int
}

// Collisions returns the conflicts in which one context was held just before
// its access while another made its own. That needs no model of ordering: the
// two were concurrent.
func Collisions(t trace.Trace) (found []Pair) {
	if !slices.ContainsFunc(t, func(r trace.Record) bool { return r.Kind == trace.Hold }) {
		return nil
	}
	locks := lockset.NewTracker(t)
	var holds []*hold
	for seq, r := range t {
		locks.Apply(seq, r)
		if r.Kind != trace.Hold && (r.Kind != trace.Access || len(holds) == 0) {
			continue
		}
		// A held context's next access is the one that it was held at.
		holds = slices.DeleteFunc(holds, func(h *hold) bool {
			ends := t[h.seq].Context == r.Context && r.Kind == trace.Access
			if ends {
				found = append(found, h.end(seq)...)
			}
			return ends
		})
		own := locks.Of(r.Context)
		if r.Kind == trace.Hold {
			holds = append(holds, &hold{seq: seq, flags: own.Marking(r), sites: map[trace.PC]int{}})
			continue
		}
		for _, h := range holds {
			if held := t[h.seq]; held.Overlaps(r) && conflict(h.flags, own.Marking(r)) && h.sites[r.PC] < maxPerSite {
				h.sites[r.PC]++
				h.met = append(h.met, Pair{Hold: h.seq, Second: seq, Validated: locks.Of(held.Context).Excludes(own)})
			}
		}
	}
	for _, h := range holds {
		found = append(found, h.end(h.seq)...) // the kernel failed before the access was made
	}
	return found
}

func (h *hold) end(access int) []Pair {
	for i := range h.met {
		h.met[i].First = access
	}
	return h.met
}
