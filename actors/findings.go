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

// A Crash is a kernel's failure with the campaign that saw it.
type Crash struct {
	*messages.Crash
	Campaign *messages.Campaign
}

// Findings are what some campaigns found, each thing once, the most telling first.
type Findings struct {
	Races    []analysis.Race
	Crashes  []Crash
	Rules    []analysis.Rule
	store    *storage.Store
	triage   *triageLog
	variants map[string][]analysis.Race // by race: each pair of lines at which it is shown
}

// ReadFindings folds the ledgers of some campaigns, the oldest first. It reads the
// journals and not their projections, so it is exact even while a campaign runs.
// A race has its status on the last kernel that showed it.
func ReadFindings(ctx context.Context, store *storage.Store, suppressions []analysis.Suppression, campaigns ...*messages.Campaign) (Findings, error) {
	log, _, err := readTriage(ctx, store, suppressions)
	if err != nil {
		return Findings{}, err
	}
	return readFindings(ctx, store, log, campaigns...)
}

func readFindings(
	ctx context.Context, store *storage.Store, log *triageLog, campaigns ...*messages.Campaign,
) (Findings, error) {
	races, crashes, variants := map[string]analysis.Race{}, map[string]Crash{}, map[string][]analysis.Race{}
	for _, campaign := range campaigns {
		var l ledger.Ledger
		if err := store.Journal(campaign.Id, messages.LedgerJournal, l.Apply).Restore(ctx); err != nil {
			return Findings{}, err
		}
		minimised, err := readMinimised(ctx, store, campaign.Id)
		if err != nil {
			return Findings{}, err
		}
		for _, race := range l.Races() {
			sorted := log.sorter.Sort(race, campaign)
			sorted.Minimised = minimised[race.Id]
			if old, seen := races[race.Id]; seen && old.Campaign.Kernel == campaign.Kernel {
				lines := slices.Compact(slices.Sorted(slices.Values(slices.Concat(old.CollidedLines, sorted.CollidedLines))))
				if analysis.Compare(sorted.Race, old.Race) >= 0 {
					sorted = old
				}
				sorted.CollidedLines = lines
			}
			races[race.Id] = sorted
		}
		for _, race := range l.Shown() {
			variants[race.Id] = append(variants[race.Id], analysis.Race{Race: race, Campaign: campaign})
		}
		for _, crash := range l.Crashes() {
			crashes[crash.Id] = Crash{crash, campaign}
		}
	}
	return Findings{
		Races: slices.Concat(analysis.Group(slices.Collect(maps.Values(races)))...),
		Crashes: slices.SortedFunc(maps.Values(crashes), func(a, b Crash) int {
			return cmp.Or(cmp.Compare(a.Campaign.Fs, b.Campaign.Fs), cmp.Compare(a.Title, b.Title))
		}),
		Rules: log.sorter.Rules(), store: store, triage: log, variants: variants,
	}, nil
}

// Shown returns the findings without the races that are hidden or only predicted.
func (f Findings) Shown() Findings {
	f.Races = slices.DeleteFunc(slices.Clone(f.Races), func(r analysis.Race) bool { return !r.Shown() })
	return f
}

// ErrNoSuchID marks an id that names no one thing.
var ErrNoSuchID = errors.New("no such finding, race or crash")

// Resolve returns the one id that starts with prefix, and its races: all those of
// a finding, the one that it is, or none for a crash.
func (f Findings) Resolve(prefix string) (id string, races []analysis.Race, err error) {
	var ids []string
	for _, race := range f.Races {
		ids = append(ids, race.Id, race.Finding)
	}
	for _, crash := range f.Crashes {
		ids = append(ids, crash.Id)
	}
	ids = slices.DeleteFunc(ids, func(id string) bool { return prefix == "" || !strings.HasPrefix(id, strings.ToLower(prefix)) })
	switch ids = slices.Compact(slices.Sorted(slices.Values(ids))); len(ids) {
	case 0:
		return "", nil, fmt.Errorf("%w: %q; `fsrace races --all` lists the ids", ErrNoSuchID, prefix)
	case 1:
		return ids[0], f.racesOf(ids[0]), nil
	default:
		return "", nil, fmt.Errorf("%w: %d ids start with %q, so give more of it", ErrNoSuchID, len(ids), prefix)
	}
}

// Crash returns the crash of an id that Resolve gave no races for.
func (f Findings) Crash(id string) Crash {
	return f.Crashes[slices.IndexFunc(f.Crashes, func(c Crash) bool { return c.Id == id })]
}

func (f Findings) racesOf(id string) []analysis.Race {
	return slices.DeleteFunc(slices.Clone(f.Races), func(r analysis.Race) bool { return r.Id != id && r.Finding != id })
}

// Report writes the report of a crash, of a race, or of a finding's most telling
// race. Replay returns the command that replays a race.
func (f Findings) Report(ctx context.Context, w io.Writer, prefix string, replay func(race string) string) error {
	id, races, err := f.Resolve(prefix)
	if err != nil {
		return err
	}
	if len(races) == 0 {
		crash := f.Crash(id)
		program, err := corpus.Format(crash.Request.Program)
		return errors.Join(err, analysis.WriteCrashReport(w, crash.Campaign, crash.Crash, program))
	}
	report, err := f.ReportOf(ctx, races[0], replay(races[0].Id))
	if err != nil {
		return err
	}
	return report.Write(w)
}

// ReportOf gathers what goes into the report of a race, given the command that replays it.
func (f Findings) ReportOf(ctx context.Context, race analysis.Race, replay string) (report analysis.Report, err error) {
	report = analysis.Report{Race: race, Finding: f.racesOf(race.Finding), Replay: replay}
	var errs [3]error
	if race.Field != "" {
		report.Stats, errs[0] = f.store.SiteStats(ctx, race.Campaign.Id, race.Field)
	}
	report.Program, errs[1] = corpus.Format(race.Program)
	report.Smallest, errs[2] = corpus.Format(race.Minimised.GetRace().GetProgram())
	return report, errors.Join(errs[:]...)
}
