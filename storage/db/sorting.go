package db

import (
	"context"
	"time"
)

// A Sorting is what a user's suppressions and verdicts make of one finding, and which
// of the runs that saw it its report shows.
type Sorting struct {
	Campaign string `ch:"campaign"`
	ID       string `ch:"id"`
	HiddenBy string `ch:"hidden_by"`
	Triage   string `ch:"triage"`

	RunID     uint64 `ch:"shown_run"`
	Locations string `ch:"shown_locations"` // of its sites, with a space between two
}

type sortingRow struct {
	Sorting
	SortedAt time.Time `ch:"sorted_at"`
}

// SetSortings makes these the only sortings that the views of findings and races show.
func (d *DB) SetSortings(ctx context.Context, sortings []Sorting) error {
	const query = "SELECT campaign, id, hidden_by, triage, shown_run, shown_locations FROM sorting_log FINAL"
	old, err := selectAll[Sorting](ctx, d, query)
	if err != nil {
		return err
	}
	stored := map[Sorting]bool{}
	wanted := map[Sorting]Sorting{} // by the blank sorting of the same finding
	for _, s := range old {
		blank := Sorting{Campaign: s.Campaign, ID: s.ID}
		stored[s] = true
		wanted[blank] = blank
	}
	for _, s := range sortings {
		wanted[Sorting{Campaign: s.Campaign, ID: s.ID}] = s
	}
	var changed []sortingRow
	for _, s := range wanted {
		if !stored[s] {
			changed = append(changed, sortingRow{s, time.Now()})
		}
	}
	return insert(ctx, d, "sorting_log", changed)
}
