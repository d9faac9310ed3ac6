package actors

import (
	"context"
	"errors"
	"fmt"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func readSorter(ctx context.Context, store *storage.Store, suppressions []analysis.Suppression) (*analysis.Sorter, error) {
	sorter := &analysis.Sorter{Suppressions: suppressions}
	journal := store.Journal(messages.EveryCampaign, messages.TriageJournal, func(event *messages.Event) {
		if triage := event.GetTriaged(); triage != nil {
			sorter.Triages = append(sorter.Triages, triage)
		}
	})
	return sorter, journal.CatchUp(ctx)
}

// Triage journals a verdict on the finding or race whose id starts with prefix.
func (f Findings) Triage(ctx context.Context, prefix, verdict, note string) (*messages.Triage, error) {
	id, races, err := f.Resolve(prefix)
	if err != nil {
		return nil, err
	}
	if len(races) == 0 {
		return nil, fmt.Errorf("%w to triage: %s is a crash, and a verdict is for a finding or a race", ErrNoSuchID, id)
	}
	triage := analysis.Triage(id, verdict, note, races)
	return triage, f.store.Record(ctx, messages.EveryCampaign, messages.TriageJournal, &messages.Event{Change: &messages.Event_Triaged{Triaged: triage}})
}

// RefreshViews brings the SQL views up to the journals, and sorts their races as ReadFindings does.
func RefreshViews(ctx context.Context, store *storage.Store, suppressions []analysis.Suppression) error {
	sorter, err := readSorter(ctx, store, suppressions)
	var campaigns []*messages.Campaign
	if err == nil && len(sorter.Triages)+len(suppressions) > 0 {
		campaigns, err = store.Campaigns(ctx)
	}
	if err != nil {
		return err
	}
	var sortings []storage.Sorting
	for _, campaign := range campaigns {
		findings, err := readFindings(ctx, store, sorter, campaign)
		if err != nil {
			return err
		}
		for _, race := range findings.Races {
			if race.HiddenBy != "" || race.Triage != nil {
				sortings = append(sortings, storage.Sorting{Campaign: campaign.Id, ID: race.Id, HiddenBy: race.HiddenBy, Triage: race.Triage.GetVerdict()})
			}
		}
	}
	return errors.Join(store.SetSortings(ctx, sortings), store.CatchUpProjections(ctx))
}
