package query

import (
	"context"

	"github.com/fsrace/fsrace/actors/merger"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

// ReadCoverage merges the coverage of some campaigns, which must be of one kernel.
func ReadCoverage(ctx context.Context, b *bus.Bus, campaigns ...*messages.Campaign) (*coverage.Set, error) {
	var m merger.Merger
	for _, campaign := range campaigns {
		if err := b.Journal(campaign.Id, messages.MergerJournal, m.Apply).Restore(ctx); err != nil {
			return nil, err
		}
	}
	return &m.Set, nil
}

// ReadLines returns which source lines some campaigns of one kernel have reached, given their coverage.
func ReadLines(
	ctx context.Context, d *db.DB, reached *coverage.Set, sites *messages.SiteTable, campaigns ...*messages.Campaign,
) (coverage.Lines, error) {
	accessed, err := d.Sites(ctx, messages.CampaignIDs(campaigns)...)
	if err != nil {
		return nil, err
	}
	return reached.Lines(sites, accessed), nil
}
