package actors

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A Race is a race with the campaign that saw it.
type Race struct {
	*messages.Race
	Campaign *messages.Campaign
}

// A Crash is a kernel's failure with the campaign that saw it.
type Crash struct {
	*messages.Crash
	Campaign *messages.Campaign
}

// Findings are what some campaigns found, sorted, each thing once.
type Findings struct {
	Races   []Race
	Crashes []Crash
}

// ReadFindings folds the ledgers of some campaigns, the oldest first. It reads the
// journals and not their projections, so it is exact even while a campaign runs.
// A race has its status on the last kernel that showed it.
func ReadFindings(ctx context.Context, store *storage.Store, campaigns ...*messages.Campaign) (Findings, error) {
	races, crashes := map[string]Race{}, map[string]Crash{}
	for _, campaign := range campaigns {
		var l ledger.Ledger
		if err := store.Journal(campaign.Id, messages.LedgerJournal, l.Apply).CatchUp(ctx); err != nil {
			return Findings{}, err
		}
		for _, race := range l.Races() {
			if old, seen := races[race.Id]; !seen || old.Campaign.Kernel != campaign.Kernel || analysis.Outranks(race, old.Race) {
				races[race.Id] = Race{race, campaign}
			}
		}
		for _, crash := range l.Crashes() {
			crashes[crash.Id] = Crash{crash, campaign}
		}
	}
	return Findings{
		Races: slices.SortedFunc(maps.Values(races), func(a, b Race) int {
			return cmp.Or(cmp.Compare(a.Fs, b.Fs), cmp.Compare(a.Field, b.Field), slices.Compare(a.Functions, b.Functions))
		}),
		Crashes: slices.SortedFunc(maps.Values(crashes), func(a, b Crash) int {
			return cmp.Or(cmp.Compare(a.Campaign.Fs, b.Campaign.Fs), cmp.Compare(a.Title, b.Title))
		}),
	}, nil
}

// Shown returns the findings without the races that are hidden or only predicted.
func (f Findings) Shown() Findings {
	f.Races = slices.DeleteFunc(slices.Clone(f.Races), func(r Race) bool { return !r.Confirmed || r.HiddenBy != "" })
	return f
}

// ErrNoSuchID marks an id that names no one finding.
var ErrNoSuchID = errors.New("no such race or crash")

// Report writes the report of the race or crash whose id starts with prefix.
func (f Findings) Report(w io.Writer, prefix string) error {
	other := func(id string) bool { return prefix == "" || !strings.HasPrefix(id, strings.ToLower(prefix)) }
	races := slices.DeleteFunc(slices.Clone(f.Races), func(r Race) bool { return other(r.Id) })
	crashes := slices.DeleteFunc(slices.Clone(f.Crashes), func(c Crash) bool { return other(c.Id) })
	switch n := len(races) + len(crashes); {
	case n == 0:
		return fmt.Errorf("%w: %q; `fsrace races --all` lists the ids", ErrNoSuchID, prefix)
	case n > 1:
		return fmt.Errorf("%w: %d ids start with %q, so give more of it", ErrNoSuchID, n, prefix)
	case len(races) == 1:
		program, err := corpus.Format(races[0].Program)
		return errors.Join(err, analysis.WriteReport(w, races[0].Campaign, races[0].Race, program))
	default:
		program, err := corpus.Format(crashes[0].Request.Program)
		return errors.Join(err, analysis.WriteCrashReport(w, crashes[0].Campaign, crashes[0].Crash, program))
	}
}
