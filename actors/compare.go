package actors

import (
	"context"
	"slices"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// A Blame is what a patch has to do with a race.
type Blame = hunt.Blame

// Old is that of a race which the base has too.
const Old = hunt.Old

// An old race mostly collides in the base at the first or the second.
const scoutsInBase = 4

// A Comparison holds a patched kernel's races against its base.
type Comparison struct {
	Head   *messages.SiteTable
	Change *analysis.Change
	Focus  *analysis.Focus // on the functions that it changes

	suspects map[string]hunt.Suspect // by race
}

// Pending returns the shown races of the changed code that have not been replayed in the base. Those on new lines come first.
func (c *Comparison) Pending(findings Findings) []analysis.Race {
	pending := slices.DeleteFunc(findings.Shown().Races, func(r analysis.Race) bool {
		_, replayed := c.suspects[r.Id]
		return replayed || !c.Focus.Race(r.Race)
	})
	age := func(r analysis.Race) int {
		if c.Change.IsNew(r.First) || c.Change.IsNew(r.Second) {
			return 0
		}
		return 1
	}
	slices.SortStableFunc(pending, func(a, b analysis.Race) int { return age(a) - age(b) })
	return pending
}

// Replay asks the base about one of them.
func (c *Comparison) Replay(ctx context.Context, base Hunter, race analysis.Race) error {
	file := &messages.RaceFile{Race: race.Race, Minimised: race.Minimised, Quarry: c.Change.InBase(analysis.QuarryOf(race.Race, c.Head))}
	replayed, err := base.Replay(ctx, file, false, 1, scoutsInBase)
	if err != nil {
		return err
	}
	suspect := hunt.Suspect{InBase: replayed.Judgement}
	for _, side := range []*messages.Side{race.First, race.Second} {
		isNew := c.Change.IsNew(side)
		suspect.NewWriter, suspect.NewReader = suspect.NewWriter || isNew && side.Writes(), suspect.NewReader || isNew && !side.Writes()
	}
	if c.suspects == nil {
		c.suspects = map[string]hunt.Suspect{}
	}
	c.suspects[race.Id] = suspect
	return nil
}

// Blame is Old for a race that has not been replayed.
func (c *Comparison) Blame(findings Findings, race analysis.Race) Blame {
	suspect, replayed := c.suspects[race.Id]
	if !replayed {
		return Old
	}
	suspect.FieldRaced = slices.ContainsFunc(findings.racesOf(race.Finding), func(other analysis.Race) bool {
		known, replayed := c.suspects[other.Id]
		return other.HiddenBy == "" && (!c.Focus.Race(other.Race) || replayed && known.Blame() == Old)
	})
	return suspect.Blame()
}
