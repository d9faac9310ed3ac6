// Package analysis finds the races in a trace, sorts them, plans their
// confirmation, and writes their reports.
package analysis

import (
	"cmp"

	"github.com/fsrace/fsrace/analysis/internal/detect"
	"github.com/fsrace/fsrace/analysis/internal/explain"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Checker checks the traces of one kernel and file system.
type Checker struct {
	FS    string
	Sites *messages.SiteTable
}

// Check returns the races of a valid trace: those that collided, and those that
// it predicts. It offers each to wanted before describing its sides, which costs
// more than finding it.
func (c *Checker) Check(t trace.Trace, wanted func(*messages.Race) bool) (races []*messages.Race) {
	var seqs []int
	seen := map[Variant]bool{}
	collisions := detect.Collisions(t)
	for i, pair := range append(collisions, detect.Predict(t)...) {
		race := c.identify(t, pair)
		race.Confirmed = i < len(collisions)
		if variant := VariantOf(race); !seen[variant] {
			if seen[variant] = true; wanted(race) {
				races, seqs = append(races, race), append(seqs, pair.First, pair.Second)
			}
		}
	}
	sides := explain.Sides(t, c.Sites, seqs)
	for i, race := range races {
		race.First, race.Second = sides[seqs[2*i]], sides[seqs[2*i+1]]
	}
	return races
}

func (c *Checker) identify(t trace.Trace, pair detect.Pair) *messages.Race {
	first, second := t[pair.First], t[pair.Second]
	a, b := c.function(first), c.function(second)
	race := &messages.Race{Fs: c.FS, Functions: []string{min(a, b), max(a, b)}, HiddenBy: hidingRule(first, second, pair.Validated)}
	race.Id = messages.ID(race.Fs, race.Functions[0], race.Functions[1], race.Field)
	return race
}

func (c *Checker) function(r trace.Record) string {
	return cmp.Or(c.Sites.Function(uint32(r.PC)), "?")
}

// A Variant is a race as one rule hides it, or as none does. Two functions may
// race at several lines, of which only some are hidden, so each variant is
// predicted and confirmed on its own.
type Variant struct{ ID, HiddenBy string }

// VariantOf returns the variant that a race is.
func VariantOf(race *messages.Race) Variant { return Variant{race.Id, race.HiddenBy} }

// Outranks reports whether a says more than b, of two variants of one race:
// confirmed says more than predicted, and then shown says more than hidden.
func Outranks(a, b *messages.Race) bool {
	if a.Confirmed != b.Confirmed {
		return a.Confirmed
	}
	return a.HiddenBy < b.HiddenBy
}
