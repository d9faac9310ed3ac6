package cluster

import (
	"cmp"
	"maps"
	"slices"
)

// A division is a number of VMs for each campaign. A worker divides its own so that all
// campaigns come to have about as many. Each decides for itself, and knows only the totals.
type division map[string]int

// fill takes back what a worker lends to campaigns that have ended, and lends
// each spare VM to the campaign that then has the fewest.
func fill(lent, totals division, vms int) division {
	next, totals := division{}, maps.Clone(totals)
	for campaign, n := range lent {
		if _, runs := totals[campaign]; runs {
			next[campaign], vms = n, vms-n
		}
	}
	for ; vms > 0 && len(totals) > 0; vms-- {
		poorest := totals.ranked()[0]
		next[poorest]++
		totals[poorest]++
	}
	return next
}

// level moves VMs to the poorest campaign from the richest that the worker lends to.
// It moves only its own part of the gap, since all workers see that gap at once.
// Chance, from 0 up to 1, rounds a fraction of a VM.
func level(lent, totals division, chance float64) division {
	next, ranked := maps.Clone(lent), totals.ranked()
	for _, rich := range slices.Backward(ranked) {
		poor := ranked[0]
		if gap := totals[rich] - totals[poor]; lent[rich] > 0 && gap >= 2 {
			moved := min(lent[rich], int(float64(gap/2*lent[rich])/float64(totals[rich])+chance))
			next[rich], next[poor] = next[rich]-moved, next[poor]+moved
			break
		}
	}
	maps.DeleteFunc(next, func(_ string, n int) bool { return n == 0 })
	return next
}

func (d division) ranked() []string {
	return slices.SortedFunc(maps.Keys(d), func(a, b string) int {
		return cmp.Or(cmp.Compare(d[a], d[b]), cmp.Compare(a, b))
	})
}
