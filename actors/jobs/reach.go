package jobs

import (
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
)

// A reach is how much of a patch some runs came to. Hunks are the finer measure, but one that only
// deletes code or changes a declaration has no code of its own, and shows only in the changed functions.
type reach struct {
	hunks, missedHunks         []messages.Hunk
	functions, missedFunctions []string
}

func reachOf(covered *coverage.Set, sites *messages.SiteTable, hunks []messages.Hunk, changed []string) (r reach) {
	r.hunks, r.missedHunks = covered.Hunks(sites, hunks)
	for _, tally := range covered.Blocks(sites) {
		if tally.Reached > 0 && slices.Contains(changed, tally.Function) {
			r.functions = append(r.functions, tally.Function)
		}
	}
	r.functions = slices.Compact(slices.Sorted(slices.Values(r.functions)))
	r.missedFunctions = slices.DeleteFunc(slices.Clone(changed), func(f string) bool {
		return slices.Contains(r.functions, f)
	})
	return r
}

func (r reach) byFunction() bool {
	return len(r.hunks)+len(r.missedHunks) == 0 && len(r.functions)+len(r.missedFunctions) > 0
}

// missedAll reports whether the patch has code, and none of that ran.
func (r reach) missedAll() bool {
	if r.byFunction() {
		return len(r.functions) == 0
	}
	return len(r.hunks) == 0 && len(r.missedHunks) > 0
}

func (r reach) notes() (notes []string) {
	for _, hunk := range r.missedHunks {
		notes = append(notes, "never reached: "+hunk.String())
	}
	if len(r.missedFunctions) > 0 {
		notes = append(notes, "changed, and never entered: "+listed(r.missedFunctions))
	}
	return notes
}

func (r reach) String() string {
	if r.byFunction() {
		all := len(r.functions) + len(r.missedFunctions)
		return fmt.Sprintf("reached %d of %s", len(r.functions), prose.Plural(all, "changed function"))
	}
	return fmt.Sprintf("reached %d of %s with code",
		len(r.hunks), prose.Plural(len(r.hunks)+len(r.missedHunks), "hunk"))
}
