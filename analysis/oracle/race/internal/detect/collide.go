package detect

import (
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages/trace"
)

// A held access may be met by thousands from one loop. A few show all their values.
const maxPerSite = 4

// Collisions returns the conflicts in which one context was held just before
// its access while another made its own. That needs no model of ordering: the
// two were concurrent.
func Collisions(t trace.Trace, locks *lockset.Sets) (found []Pair) {
	for seq := range t {
		if t[seq].Kind == trace.Hold {
			found = append(found, during(t, locks, seq)...)
		}
	}
	return found
}

func during(t trace.Trace, locks *lockset.Sets, hold int) (met []Pair) {
	held, sites := &t[hold], map[trace.PC]int{}
	flags := locks.At(hold).Marking(held)
	access := hold // unless the kernel fails before it is made
	for seq := hold + 1; seq < len(t) && access == hold; seq++ {
		switch r := &t[seq]; {
		case r.Kind != trace.Access:
		case r.Context == held.Context: // its next access is the one that it was held at
			access = seq
		case held.Overlaps(*r) && conflict(flags, locks.At(seq).Marking(r)) && sites[r.PC] < maxPerSite:
			sites[r.PC]++
			met = append(met, Pair{Hold: hold, Second: seq})
		}
	}
	for i := range met {
		met[i].First = access
		met[i].Validated = locks.At(access).Excludes(locks.At(met[i].Second))
	}
	return met
}
