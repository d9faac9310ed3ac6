package db

import (
	"context"
	"time"
)

// A Sorting is what a user's suppressions and verdicts make of one race.
type Sorting struct {
	Campaign string `ch:"campaign"`
	ID       string `ch:"id"`
	HiddenBy string `ch:"hidden_by"`
	Triage   string `ch:"triage"`
}

type sortingRow struct {
	Sorting
	SortedAt time.Time `ch:"sorted_at"`
}

// SetSortings makes these the only sortings that the view of races shows.
func (d *DB) SetSortings(ctx context.Context, sortings []Sorting) error {
	old, err := selectAll[Sorting](ctx, d, "SELECT campaign, id, hidden_by, triage FROM sorting_log FINAL")
	if err != nil {
		return err
	}
	stored, wanted := map[Sorting]bool{}, map[Sorting]Sorting{}
	for _, s := range old {
		blank := Sorting{Campaign: s.Campaign, ID: s.ID}
		stored[s], wanted[blank] = true, blank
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
