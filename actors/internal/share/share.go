// Package share divides a worker's VMs among the running campaigns, so that all
// come to have about as many. Each worker decides for itself, and knows only the totals.
package share

import (
	"cmp"
	"maps"
	"slices"
)

// A Division is a number of VMs for each campaign.
type Division map[string]int

// Fill takes back what a worker lends to campaigns that have ended, and lends
// each spare VM to the campaign that then has the fewest.
func Fill(lent, totals Division, vms int) Division {
	next, totals := Division{}, maps.Clone(totals)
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

// Level moves VMs to the poorest campaign from the richest that the worker lends to.
// It moves only its own part of the gap, since all workers see that gap at once.
// Chance, from 0 up to 1, rounds a fraction of a VM.
func Level(lent, totals Division, chance float64) Division {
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

func (d Division) ranked() []string {
	return slices.SortedFunc(maps.Keys(d), func(a, b string) int { return cmp.Or(cmp.Compare(d[a], d[b]), cmp.Compare(a, b)) })
}
