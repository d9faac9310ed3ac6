// Package ledger is the record of a campaign's races and crashes: a fold over
// the ledger's journal, and the rules for what goes into it.
package ledger

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

const (
	// A prediction that did not collide in one program may in another, so a
	// few are kept, some way apart.
	maxWitnesses   = 4
	witnessSpacing = 150 // runs
)

// A Ledger has no clock and does no I/O. Its zero value is empty.
type Ledger struct {
	variants map[analysis.Variant]*entry
	crashes  []*messages.Crash
}

type entry struct {
	race      *messages.Race // the confirmation, or else the latest prediction
	witnesses uint64
}

// Wants reports whether a race, seen in a run, would be news.
func (l *Ledger) Wants(race *messages.Race, run uint64) bool {
	known := l.variants[analysis.VariantOf(race)]
	switch {
	case known == nil:
		return true
	case known.race.Confirmed:
		return false
	default:
		return race.Confirmed || known.witnesses < maxWitnesses && run >= known.race.RunId+known.witnesses*witnessSpacing
	}
}

// WantsCrash reports whether a crash would be news.
func (l *Ledger) WantsCrash(crash *messages.Crash) bool {
	return !slices.ContainsFunc(l.crashes, func(known *messages.Crash) bool { return known.Id == crash.Id })
}

// Confirmed reports whether a variant of a race has collided.
func (l *Ledger) Confirmed(variant analysis.Variant) bool {
	known := l.variants[variant]
	return known != nil && known.race.Confirmed
}

// Decide returns what a run adds to the ledger. Given the same run again, it returns nothing.
func (l *Ledger) Decide(analysed *messages.RunAnalysed) (events []*messages.Event) {
	run := analysed.Run
	for _, race := range analysed.Races {
		if !l.Wants(race, run.Request.RunId) {
			continue
		}
		race.RunId, race.Program, race.Schedule = run.Request.RunId, run.Request.Program, run.Request.Schedule
		if race.Confirmed {
			events = append(events, &messages.Event{Change: &messages.Event_RaceConfirmed{RaceConfirmed: race}})
		} else {
			events = append(events, &messages.Event{Change: &messages.Event_RacePredicted{RacePredicted: race}})
		}
	}
	if crash := analysed.Crash; crash != nil && l.WantsCrash(crash) {
		events = append(events, &messages.Event{Change: &messages.Event_KernelCrashed{KernelCrashed: crash}})
	}
	return events
}

// Apply records what did happen.
func (l *Ledger) Apply(event *messages.Event) {
	if crash := event.GetKernelCrashed(); crash != nil {
		l.crashes = append(l.crashes, crash)
	}
	if race := cmp.Or(event.GetRacePredicted(), event.GetRaceConfirmed()); race != nil {
		if l.variants == nil {
			l.variants = map[analysis.Variant]*entry{}
		}
		variant := analysis.VariantOf(race)
		known := cmp.Or(l.variants[variant], &entry{})
		l.variants[variant] = &entry{race, known.witnesses + 1}
	}
}

// Races returns each race once, in no order, as its most telling variant.
func (l *Ledger) Races() []*messages.Race {
	best := map[string]*messages.Race{}
	for _, known := range l.variants {
		if other := best[known.race.Id]; other == nil || analysis.Outranks(known.race, other) {
			best[known.race.Id] = known.race
		}
	}
	return slices.Collect(maps.Values(best))
}

// Crashes returns the first run of each way in which the kernel failed.
func (l *Ledger) Crashes() []*messages.Crash { return l.crashes }
