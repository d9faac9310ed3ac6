package query

import (
	"context"
	"errors"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/db"
)

// RefreshViews brings the SQL views up to the journals, and sorts their findings as ReadFindings does.
func RefreshViews(ctx context.Context, store *storage.Store, suppressions []finding.Suppression) error {
	log, err := readTriage(ctx, store.Bus, suppressions)
	if err != nil {
		return err
	}
	campaigns, err := store.Bus.Campaigns(ctx)
	if err != nil {
		return err
	}
	var sortings []db.Sorting
	for _, campaign := range campaigns {
		findings, err := readFindings(ctx, store, log, campaign)
		if err != nil {
			return err
		}
		for _, e := range findings.Entries {
			sortings = append(sortings, db.Sorting{
				Campaign: campaign.Id, ID: e.Id, HiddenBy: e.HiddenBy, Triage: e.Triage.GetVerdict(),
				RunID: e.RunId, Locations: strings.Join(e.Locations(), " "),
			})
		}
	}
	return errors.Join(store.DB.SetSortings(ctx, sortings), store.CatchUpProjections(ctx))
}
