package coverage

import (
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// Hunks sorts those that have code in a kernel by whether any of it was reached.
// Code counts as reached if the basic block that begins last before it was.
func (s *Set) Hunks(sites *messages.SiteTable, hunks []messages.Hunk) (reached, missed []messages.Hunk) {
	touched := map[string]bool{}
	blocks := BlockSites(sites)
	hit := s.reached()
	for _, hunk := range hunks {
		touched[hunk.File] = true
	}
	ran := map[messages.Hunk]bool{}
	for _, start := range sites.RangeStart {
		for _, frame := range sites.Frames(start + 1) {
			if !touched[frame.File] {
				continue
			}
			// The range may hold the call that begins its block, or lie in a function that has none.
			const hookCall = 5
			i, _ := slices.BinarySearch(blocks, start+hookCall+1)
			inBlock := i > 0 && hit[blocks[i-1]] && sites.Function(blocks[i-1]) == sites.Function(start+1)
			for _, hunk := range hunks {
				if hunk.Has(frame.File, frame.Line) {
					ran[hunk] = ran[hunk] || inBlock
				}
			}
		}
	}
	for _, hunk := range hunks {
		if did, hasCode := ran[hunk]; did {
			reached = append(reached, hunk)
		} else if hasCode {
			missed = append(missed, hunk)
		}
	}
	return reached, missed
}
