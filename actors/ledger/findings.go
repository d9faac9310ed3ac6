package ledger

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

// Findings returns each once, in no order, as its most telling variant.
func (l *Ledger) Findings() []*messages.Finding {
	best, lines := map[string]*messages.Finding{}, map[string][]string{}
	for variant, known := range l.variants {
		f := l.withTrials(known.Finding)
		if other := best[f.Id]; other == nil || compare(f, other) < 0 {
			best[f.Id] = f
		}
		if f.Confirmed && variant.Lines != "" {
			lines[f.Id] = append(lines[f.Id], variant.Lines)
		}
	}
	for id, f := range best {
		best[id] = WithCollidedLines(f, lines[id])
	}
	return slices.Collect(maps.Values(best))
}

// withTrials leaves out a trial whose failure has also come with no context held: that is no evidence against the race.
func (l *Ledger) withTrials(f *messages.Finding) *messages.Finding {
	if f.Race == nil || !f.Shown() {
		return f
	}
	trials := slices.Clone(l.trials[collision{f.Id, f.RunId}])
	trials = slices.DeleteFunc(trials, func(trial *messages.Trial) bool { return l.unprovoked[trial.Failure] })
	return race.WithTrials(f.Race, trials).AsFinding()
}

// WithCollidedLines returns a race with some lines as all those at which it has collided, and another kind as it is.
// It changes a shallow copy, since the journal's own race is shared with other folds.
func WithCollidedLines(f *messages.Finding, lines []string) *messages.Finding {
	if f.Race == nil {
		return f
	}
	own := &messages.Race{}
	f.Race.ProtoReflect().Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		own.ProtoReflect().Set(field, value)
		return true
	})
	own.CollidedLines = slices.Compact(slices.Sorted(slices.Values(lines)))
	return own.AsFinding()
}

// Shown returns every variant that has happened and that no rule hides, in the order of their lines.
func (l *Ledger) Shown() (variants []*messages.Finding) {
	for _, known := range l.variants {
		if known.Shown() {
			variants = append(variants, known.Finding)
		}
	}
	slices.SortFunc(variants, func(a, b *messages.Finding) int {
		return cmp.Or(cmp.Compare(a.Race.GetLines(), b.Race.GetLines()), compare(a, b))
	})
	return variants
}

// compare breaks every tie, so that all folds of one journal agree.
func compare(a, b *messages.Finding) int {
	return cmp.Or(
		finding.Compare(a, b),
		cmp.Compare(a.HiddenBy, b.HiddenBy),
		cmp.Compare(a.RunId, b.RunId),
		finding.Prefer(a.Race.GetBothWrite(), b.Race.GetBothWrite()),
		cmp.Compare(a.Race.GetLines(), b.Race.GetLines()),
		cmp.Compare(a.Id, b.Id))
}
