package actors

import (
	"context"

	"github.com/fsrace/fsrace/actors/internal/baseline"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// A Baseline is what a team knows of a kernel's races and crashes, as a text file to commit.
// Its zero value knows nothing.
type Baseline = baseline.Baseline

// AddTo puts the findings into a baseline, with the locks that guard their fields. They are all of the kernel that has these sites.
func (f Findings) AddTo(ctx context.Context, b *Baseline, sites *messages.SiteTable) error {
	for _, crash := range f.Crashes {
		b.AddCrash(crash.Campaign.Fs, crash.Title, sites)
	}
	for _, finding := range analysis.Group(f.Races) {
		for _, race := range finding {
			b.AddRace(race)
		}
		head := finding[0]
		if head.Field == "" || head.HiddenBy != "" && head.Triage == nil {
			continue
		}
		stats, err := f.store.SiteStats(ctx, head.Campaign.Id, head.Field)
		if err != nil {
			return err
		}
		b.SetLocks(head.Fs, head.Field, stats, sites.Function)
	}
	return nil
}
