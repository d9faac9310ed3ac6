// Package ledger is the record of a campaign's races and crashes: a fold over
// the ledger's journal, and the rules for what goes into it.
package ledger

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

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
	collided map[string]bool // by race, and by finding
	trials   map[collision][]*messages.Trial
	crashes  []*messages.Crash
}

type collision struct {
	race string
	run  uint64
}

type entry struct {
	race      *messages.Race // the confirmation, or else the latest prediction
	witnesses uint64
}

// Wants reports whether a race, seen in a run, would be news.
func (l *Ledger) Wants(race *messages.Race, run uint64) bool {
	known := l.variants[analysis.VariantOf(race)]
	switch {
	case known != nil && known.race.Confirmed:
		return race.Confirmed && analysis.Compare(race, known.race) < 0
	case l.Settled(analysis.VariantOf(race)):
		return race.Shown()
	case known == nil || race.Confirmed:
		return true
	default:
		return known.witnesses < maxWitnesses && run >= known.race.RunId+known.witnesses*witnessSpacing
	}
}

// WantsCrash reports whether a crash would be news, which it is again the first time that it needs no hold.
func (l *Ledger) WantsCrash(crash *messages.Crash) bool {
	i := l.indexOf(crash.Title)
	return i < 0 || unprovoked(crash) && !unprovoked(l.crashes[i])
}

// Unprovoked reports whether the kernel has failed in some way with no context
// held. That it does so after a collision too is then no evidence against the race.
func (l *Ledger) Unprovoked(title string) bool {
	i := l.indexOf(title)
	return i >= 0 && unprovoked(l.crashes[i])
}

func unprovoked(crash *messages.Crash) bool { return len(crash.Request.GetSchedule().GetHolds()) == 0 }

func (l *Ledger) indexOf(title string) int {
	return slices.IndexFunc(l.crashes, func(known *messages.Crash) bool { return known.Title == title })
}

// Settled reports whether a variant has collided, or one that says more of its race.
func (l *Ledger) Settled(v analysis.Variant) bool {
	return slices.ContainsFunc([]analysis.Variant{v, {ID: v.ID, BothWrite: v.BothWrite, Lines: v.Lines}, {ID: v.ID, BothWrite: true, Lines: v.Lines}}, func(v analysis.Variant) bool {
		known := l.variants[v]
		return known != nil && known.race.Confirmed
	})
}

// Knows reports whether any variant of a race has been predicted or has collided.
func (l *Ledger) Knows(race string) bool {
	_, known := l.collided[race]
	return known
}

// Collided reports whether any variant of a race has, or any race of a finding.
func (l *Ledger) Collided(id string) bool { return l.collided[id] }

// Tried reports whether the order that a trial forces has been tried on its collision.
func (l *Ledger) Tried(trial *messages.Trial) bool {
	return slices.ContainsFunc(l.trials[collision{trial.Race, trial.CollisionRunId}],
		func(done *messages.Trial) bool { return done.FirstSide() == trial.FirstSide() })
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
	if trial := analysed.Trial; trial != nil && !l.Tried(trial) {
		events = append(events, &messages.Event{Change: &messages.Event_OrderForced{OrderForced: trial}})
	}
	if crash := analysed.Crash; crash != nil && l.WantsCrash(crash) {
		events = append(events, &messages.Event{Change: &messages.Event_KernelCrashed{KernelCrashed: crash}})
	}
	return events
}

// Apply records what did happen.
func (l *Ledger) Apply(event *messages.Event) {
	if l.variants == nil {
		l.variants, l.collided, l.trials = map[analysis.Variant]*entry{}, map[string]bool{}, map[collision][]*messages.Trial{}
	}
	if trial := event.GetOrderForced(); trial != nil {
		of := collision{trial.Race, trial.CollisionRunId}
		l.trials[of] = append(l.trials[of], trial)
	}
	if crash := event.GetKernelCrashed(); crash != nil {
		l.crashes = append(slices.DeleteFunc(l.crashes, func(old *messages.Crash) bool { return old.Id == crash.Id }), crash)
	}
	if race := event.Race(); race != nil {
		l.collided[race.Id] = l.collided[race.Id] || race.Confirmed
		l.collided[race.Finding] = l.collided[race.Finding] || race.Confirmed
		variant := analysis.VariantOf(race)
		known := cmp.Or(l.variants[variant], &entry{})
		l.variants[variant] = &entry{race, known.witnesses + 1}
	}
}

// Races returns each race once, in no order, as its most telling variant.
func (l *Ledger) Races() []*messages.Race {
	best, lines := map[string]*messages.Race{}, map[string][]string{}
	for _, known := range l.variants {
		race := known.race
		if race.Confirmed && race.Lines != "" {
			lines[race.Id] = append(lines[race.Id], race.Lines)
		}
		if race.Shown() {
			telling := slices.DeleteFunc(slices.Clone(l.trials[collision{race.Id, race.RunId}]), func(t *messages.Trial) bool { return l.Unprovoked(t.Failure) })
			race = analysis.WithTrials(race, telling)
		}
		if other := best[race.Id]; other == nil || compare(race, other) < 0 {
			best[race.Id] = race
		}
	}
	for id, race := range best {
		best[id] = shallowCopy(race)
		best[id].CollidedLines = slices.Compact(slices.Sorted(slices.Values(lines[id])))
	}
	return slices.Collect(maps.Values(best))
}

// shallowCopy is for setting a field of a race. The journal's own is shared with other folds, on other goroutines.
func shallowCopy(race *messages.Race) *messages.Race {
	own := &messages.Race{}
	race.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		own.ProtoReflect().Set(field, value)
		return true
	})
	return own
}

// Shown returns every variant that has collided and that no rule hides, in the order of their lines.
func (l *Ledger) Shown() (races []*messages.Race) {
	for _, known := range l.variants {
		if known.race.Shown() {
			races = append(races, known.race)
		}
	}
	slices.SortFunc(races, func(a, b *messages.Race) int { return cmp.Or(cmp.Compare(a.Lines, b.Lines), compare(a, b)) })
	return races
}

// compare breaks every tie, so that all folds of one journal agree.
func compare(a, b *messages.Race) int {
	return cmp.Or(analysis.Compare(a, b), cmp.Compare(a.HiddenBy, b.HiddenBy), cmp.Compare(a.RunId, b.RunId), cmp.Compare(len(b.Writers()), len(a.Writers())),
		cmp.Compare(a.Lines, b.Lines))
}

// Crashes returns one run of each way in which the kernel failed.
func (l *Ledger) Crashes() []*messages.Crash { return l.crashes }
