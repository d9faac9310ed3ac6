package campaign

import (
	"context"
	"slices"

	"github.com/fsrace/fsrace/actors/seeds"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// begin opens the journal of a new campaign, or adds the seeds that an interrupted start did not come to.
func begin(ctx context.Context, b *bus.Bus, campaign *messages.Campaign, empty bool) error {
	log, err := seeds.Read(ctx, b, campaign.Id)
	if err != nil || log.Started && log.Ran {
		return err
	}
	if !log.Started {
		started := &messages.Event{Change: &messages.Event_CampaignStarted{CampaignStarted: campaign}}
		if err := log.Journal.Append(ctx, started); err != nil {
			return err
		}
	}
	if campaign.Program != nil || empty {
		return nil
	}
	first, err := firstSeeds(ctx, b, campaign)
	if err != nil {
		return err
	}
	_, err = log.Add(ctx, first)
	return err
}

// firstSeeds are those of the last campaign that ran on the file system, which is most
// often the same kernel before an edit. Failing that, they are the shipped ones.
func firstSeeds(ctx context.Context, b *bus.Bus, campaign *messages.Campaign) ([]*messages.SeedAdded, error) {
	known, err := b.Campaigns(ctx)
	if err != nil {
		return nil, err
	}
	for _, other := range slices.Backward(known) {
		if other.Fs != campaign.Fs {
			continue
		}
		log, err := seeds.Read(ctx, b, other.Id)
		if err != nil {
			return nil, err
		}
		if !log.Ran || len(log.Seeds) == 0 {
			continue
		}
		for _, seed := range log.Seeds {
			seed.RunId = 0
			if other.Kernel != campaign.Kernel {
				seed.Touches = nil // their sites are another build's
			}
		}
		return log.Seeds, nil
	}
	return seeds.Of(corpus.Start()), nil
}
