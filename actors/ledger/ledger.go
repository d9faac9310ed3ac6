// Package ledger is the actor that keeps the record of a campaign's findings, and the one writer of that record.
package ledger

import (
	"maps"
	"slices"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

const (
	// A prediction that did not come true in one program may in another, so a few are kept, some way apart.
	maxPredictions    = 4
	predictionSpacing = 150 // runs
)

// A Ledger is a fold over the ledger's journal, and the rules for what goes into it.
// It has no clock and does no I/O. Its zero value is empty.
type Ledger struct {
	variants   map[finding.Variant]entry
	standings  map[string]standing // by finding
	groups     map[string]bool     // those in which something has happened
	trials     map[collision][]*messages.Trial
	unprovoked map[string]bool // the titles of harm that has come with no context held
	counts     [harm + 1]int   // of the findings, by standing
	harms      finding.Census
}

type entry struct {
	*messages.Finding     // as it happened, or else its latest prediction
	events            int // that have named this variant
}

type collision struct {
	race string
	run  uint64
}

// A standing is the most that any variant of a finding has come to.
type standing int

const (
	unknown   standing = iota
	uncounted          // only predicted, and hidden or of a harmful kind
	predicted
	happenedButHidden
	shown
	harm
)

func standingOf(f *messages.Finding) standing {
	switch {
	case f.Shown() && f.Harmful():
		return harm
	case f.Shown():
		return shown
	case f.Confirmed:
		return happenedButHidden
	case f.HiddenBy == "" && !f.Harmful():
		return predicted
	default:
		return uncounted
	}
}

// Counts are of the findings that no rule hides.
type Counts struct {
	Predicted, Races int            // data races
	Harm             int            // that has happened
	HarmByKind       finding.Census // nil if there is none
}

// Counts takes no time.
func (l *Ledger) Counts() Counts {
	return Counts{l.counts[predicted], l.counts[shown], l.counts[harm], maps.Clone(l.harms)}
}

// Wants reports whether a finding of a run would be news. Harm is so again the first time that it needs no hold.
func (l *Ledger) Wants(f *messages.Finding, run *messages.RunRequested) bool {
	variant := finding.VariantOf(f)
	known, seen := l.variants[variant]
	switch {
	case seen && known.Confirmed:
		lessProvoked := f.Harmful() && isProvoked(known.Schedule) && !isProvoked(run.GetSchedule())
		return f.Confirmed && (lessProvoked || finding.Compare(f, known.Finding) < 0)
	case l.Settled(variant):
		return f.Shown()
	case !seen || f.Confirmed:
		return true
	default:
		return known.events < maxPredictions && run.GetRunId() >= known.RunId+uint64(known.events)*predictionSpacing
	}
}

func isProvoked(schedule *messages.Schedule) bool { return len(schedule.GetHolds()) > 0 }

// Settled reports whether a variant has happened, or one that says more of its finding.
func (l *Ledger) Settled(v finding.Variant) bool {
	unhidden := finding.Variant{ID: v.ID, BothWrite: v.BothWrite, Lines: v.Lines}
	twoWrites := finding.Variant{ID: v.ID, BothWrite: true, Lines: v.Lines}
	return l.variants[v].GetConfirmed() || l.variants[unhidden].GetConfirmed() || l.variants[twoWrites].GetConfirmed()
}

// Knows reports whether any variant of a finding has been predicted or has happened.
func (l *Ledger) Knows(id string) bool { return l.standings[id] != unknown }

// Happened reports whether any variant of a finding has, or any finding of a group.
func (l *Ledger) Happened(id string) bool {
	return l.standings[id] >= happenedButHidden || l.groups[id]
}

// Tried reports whether the order that a trial forces has been tried on its collision.
func (l *Ledger) Tried(trial *messages.Trial) bool {
	return slices.ContainsFunc(l.trials[collision{trial.Race, trial.CollisionRunId}],
		func(done *messages.Trial) bool { return done.FirstSide() == trial.FirstSide() })
}

// Decide returns what a run adds to the ledger. Given the same run again, it returns nothing.
func (l *Ledger) Decide(analysed *messages.RunAnalysed) (events []*messages.Event) {
	request := analysed.Run.Request
	for _, f := range analysed.AllFindings() {
		if l.Wants(f, request) {
			f.SetRun(request)
			events = append(events, f.Event())
		}
	}
	if trial := analysed.Trial; trial != nil && !l.Tried(trial) {
		events = append(events, &messages.Event{Change: &messages.Event_OrderForced{OrderForced: trial}})
	}
	return events
}

// Apply records what did happen.
func (l *Ledger) Apply(event *messages.Event) {
	if l.variants == nil {
		*l = Ledger{
			variants: map[finding.Variant]entry{}, standings: map[string]standing{}, groups: map[string]bool{},
			trials: map[collision][]*messages.Trial{}, unprovoked: map[string]bool{},
		}
	}
	if trial := event.GetOrderForced(); trial != nil {
		of := collision{trial.Race, trial.CollisionRunId}
		l.trials[of] = append(l.trials[of], trial)
	}
	if f := event.Finding(); f != nil {
		l.add(f)
	}
}

func (l *Ledger) add(f *messages.Finding) {
	variant := finding.VariantOf(f)
	l.variants[variant] = entry{f, l.variants[variant].events + 1}
	if before, now := l.standings[f.Id], standingOf(f); now > before {
		l.standings[f.Id] = now
		l.counts[before]--
		l.counts[now]++
		if now == harm {
			l.countHarm(f.Kind)
		}
	}
	if f.Confirmed {
		l.groups[f.Group] = true
	}
	if f.Confirmed && f.Harmful() && !isProvoked(f.Schedule) {
		l.unprovoked[f.Title] = true
	}
}

func (l *Ledger) countHarm(kind string) {
	if l.harms == nil {
		l.harms = finding.Census{}
	}
	l.harms[kind]++
}
