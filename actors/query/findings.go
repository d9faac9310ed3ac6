// Package query is the one read model of a store, for the command line, the dashboard and the jobs.
// It folds the journals and does not read their projections, so it is exact even while a campaign runs.
package query

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/analysis/report"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
)

// Findings are what some campaigns found.
type Findings struct {
	Entries []finding.Entry // each finding once, by group, and the most telling first
	Rules   []finding.Rule  // all that can hide one, in the order in which they are tried

	store    *storage.Store
	triage   *triageLog
	variants map[string][]finding.Entry // by finding: each in which it is shown
}

// ReadFindings folds the ledgers of some campaigns, the oldest first.
// A finding has its status on the last kernel that showed it.
func ReadFindings(
	ctx context.Context, store *storage.Store, suppressions []finding.Suppression, campaigns ...*messages.Campaign,
) (*Findings, error) {
	log, err := readTriage(ctx, store.Bus, suppressions)
	if err != nil {
		return nil, err
	}
	return readFindings(ctx, store, log, campaigns...)
}

func readFindings(
	ctx context.Context, store *storage.Store, log *triageLog, campaigns ...*messages.Campaign,
) (*Findings, error) {
	f := &Findings{
		Rules: append(race.Rules(), log.sorter.Rules()...),
		store: store, triage: log, variants: map[string][]finding.Entry{},
	}
	entries := map[string]finding.Entry{}
	for _, campaign := range campaigns {
		l, minimised, err := readLedger(ctx, store.Bus, campaign)
		if err != nil {
			return nil, err
		}
		for _, found := range l.Findings() {
			entry := log.sorter.Sort(found, campaign)
			entry.Minimised = minimised[found.Id]
			entries[found.Id] = merged(entries[found.Id], entry)
		}
		for _, variant := range l.Shown() {
			f.variants[variant.Id] = append(f.variants[variant.Id], finding.Entry{Finding: variant, Campaign: campaign})
		}
	}
	f.Entries = slices.Concat(finding.Grouped(slices.Collect(maps.Values(entries)))...)
	return f, nil
}

func readLedger(
	ctx context.Context, b *bus.Bus, campaign *messages.Campaign,
) (*ledger.Ledger, map[string]*messages.Minimised, error) {
	l, minimised := &ledger.Ledger{}, map[string]*messages.Minimised{}
	ledgerErr := b.Journal(campaign.Id, messages.LedgerJournal, func(event *messages.Event) {
		if crash := event.GetKernelCrashed(); crash != nil {
			crash.Fs = campaign.Fs // which format 1 leaves out
		}
		l.Apply(event)
	}).Restore(ctx)
	minimiserErr := b.Journal(campaign.Id, messages.MinimiserJournal, func(event *messages.Event) {
		if m := event.GetRaceMinimised(); m != nil {
			minimised[m.Id] = m
		}
	}).CatchUp(ctx)
	return l, minimised, errors.Join(ledgerErr, minimiserErr)
}

// merged keeps the more telling of two campaigns' entries if they are of one kernel, and else the newer.
// But a prediction of harm says too little to take the place of harm that has happened.
func merged(older, newer finding.Entry) finding.Entry {
	if older.GetConfirmed() && newer.IsCandidate() {
		return older
	}
	if older.Finding == nil || older.Campaign.Kernel != newer.Campaign.Kernel {
		return newer
	}
	best := older
	minimisedFirst := finding.Prefer(newer.Minimised != nil, older.Minimised != nil)
	if cmp.Or(finding.Compare(newer.Finding, older.Finding), minimisedFirst) < 0 {
		best = newer
	}
	best.Finding = ledger.WithCollidedLines(best.Finding,
		slices.Concat(older.Race.GetCollidedLines(), newer.Race.GetCollidedLines()))
	return best
}

// Shown returns those that have happened, and that no rule hides.
func (f *Findings) Shown() []finding.Entry { return finding.Filter(f.Entries, finding.Entry.Shown) }

// ShownVariants returns each shown finding, and after it its other variants that are shown.
func (f *Findings) ShownVariants() (variants []finding.Entry) {
	for _, entry := range f.Shown() {
		variants = append(variants, entry)
		for _, variant := range f.variants[entry.Id] {
			variant.Finding = ledger.WithCollidedLines(variant.Finding, entry.Race.GetCollidedLines())
			variants = append(variants, variant)
		}
	}
	return variants
}

// Of returns the one finding that has an id, or all those of the group that has it.
func (f *Findings) Of(id string) []finding.Entry {
	return finding.Filter(f.Entries, func(e finding.Entry) bool { return e.Id == id || e.Group == id })
}

// ErrNoSuchID marks an id that names no one thing.
var ErrNoSuchID = errors.New("no such finding")

// Resolve returns the one id of a finding or a group that starts with prefix.
func (f *Findings) Resolve(prefix string) (string, error) {
	matches := map[string]bool{}
	for _, entry := range f.Entries {
		for _, id := range []string{entry.Id, entry.Group} {
			if prefix != "" && strings.HasPrefix(id, strings.ToLower(prefix)) {
				matches[id] = true
			}
		}
	}
	switch ids := slices.Collect(maps.Keys(matches)); len(ids) {
	case 0:
		return "", fmt.Errorf("%w: %q; `fsrace races --all` lists the ids", ErrNoSuchID, prefix)
	case 1:
		return ids[0], nil
	default:
		return "", fmt.Errorf("%w: %d ids start with %q, so give more of it", ErrNoSuchID, len(ids), prefix)
	}
}

// Find returns the finding whose id starts with prefix, or the most telling of the group whose id does.
func (f *Findings) Find(prefix string) (finding.Entry, error) {
	id, err := f.Resolve(prefix)
	if err != nil {
		return finding.Entry{}, err
	}
	return f.Of(id)[0], nil
}

// Report gathers what goes into the report of a finding, given the command that replays it.
func (f *Findings) Report(ctx context.Context, entry finding.Entry, replay string) (r report.Report, err error) {
	r = report.Report{Entry: entry, Replay: replay}
	isOther := func(e finding.Entry) bool { return e.Id != entry.Id && e.Shown() }
	r.Others = finding.Filter(f.Of(entry.Group), isOther)
	for _, variant := range f.variants[entry.Id] {
		if profile := variant.Campaign.Profile; entry.Harmful() && profile != entry.Campaign.Profile && profile != "" {
			r.Profiles = append(r.Profiles, profile)
		}
	}
	r.Profiles = slices.Compact(slices.Sorted(slices.Values(r.Profiles)))
	if entry.Field != "" {
		r.Stats, err = f.store.DB.SiteStats(ctx, entry.Campaign.Id, entry.Field)
	}
	return r, err
}
