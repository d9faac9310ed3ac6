package query

import (
	"cmp"
	"context"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/db"
)

// A Standing is how one campaign stands, whichever host runs it.
type Standing struct {
	*messages.Campaign
	Totals      db.Totals
	Coordinator *messages.Coordinator // nil if it is not running
}

// State is running, paused or stopped.
func (s Standing) State() string {
	switch {
	case s.Coordinator == nil:
		return "stopped"
	case s.Coordinator.Health.GetPaused() != "":
		return "paused"
	default:
		return "running"
	}
}

// ReadStandings has the newest campaign first.
func ReadStandings(ctx context.Context, store *storage.Store) (standings []Standing, err error) {
	campaigns, campaignsErr := store.Bus.Campaigns(ctx)
	totals, totalsErr := store.DB.Totals(ctx)
	coordinators, rosterErr := store.Bus.Coordinators(ctx)
	for _, campaign := range slices.Backward(campaigns) {
		s := Standing{Campaign: campaign}
		for _, t := range totals {
			if t.Campaign == campaign.Id {
				s.Totals = t
			}
		}
		for _, coordinator := range coordinators {
			if coordinator.Campaign.GetId() == campaign.Id {
				s.Coordinator = coordinator
			}
		}
		standings = append(standings, s)
	}
	return standings, cmp.Or(campaignsErr, totalsErr, rosterErr)
}
