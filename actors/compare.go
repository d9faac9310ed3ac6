package actors

import (
	"context"
	"slices"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// A Blame is what a patch has to do with a race or a crash.
type Blame = hunt.Blame

// Those that a command treats apart from the others.
const (
	Old      = hunt.Old // the base has it too
	Unclear  = hunt.Unclear
	NewCrash = hunt.NewCrash
)

// An old race mostly collides in the base at the first or the second.
const scoutsInBase = 4

// A Comparison holds a patched kernel's races and crashes against its base.
type Comparison struct {
	Head, Base *messages.SiteTable
	Change     *analysis.Change
	Focus      *analysis.Focus // on the functions that it changes

	suspects map[string]suspect // by race
	crashes  map[string]Blame   // by crash
}

type suspect struct {
	hunt.Suspect
	race analysis.Race // at the lines that were replayed
}

// Pending returns the shown races of the changed code that have not been replayed in the base, each
// at its lines that are closest to the patch: two functions may have raced at others all along.
// The closest come first.
func (c *Comparison) Pending(findings Findings) (pending []analysis.Race) {
	closer := func(a, b analysis.Race) int { return c.Focus.Closeness(b.Race) - c.Focus.Closeness(a.Race) }
	for _, race := range findings.Shown().Races {
		race = slices.MinFunc(append([]analysis.Race{race}, findings.variants[race.Id]...), closer)
		known, replayed := c.suspects[race.Id]
		if c.Focus.Race(race.Race) && (!replayed || closer(race, known.race) < 0 && !known.Blame().Fails()) {
			pending = append(pending, race)
		}
	}
	slices.SortStableFunc(pending, closer)
	return pending
}

// Replay asks the base about one of them.
func (c *Comparison) Replay(ctx context.Context, base Hunter, race analysis.Race) error {
	file := &messages.RaceFile{Race: race.Race, Minimised: race.Minimised, Quarry: c.Change.InBase(analysis.QuarryOf(race.Race, c.Head))}
	replayed, err := base.Replay(ctx, file, false, 1, scoutsInBase)
	if err != nil {
		return err
	}
	s := suspect{hunt.Suspect{InBase: replayed.Judgement}, race}
	for _, side := range []*messages.Side{race.First, race.Second} {
		isNew := c.Change.IsNew(side)
		s.NewWriter, s.NewReader = s.NewWriter || isNew && side.Writes(), s.NewReader || isNew && !side.Writes()
	}
	if c.suspects == nil {
		c.suspects = map[string]suspect{}
	}
	c.suspects[race.Id] = s
	return nil
}

// Blame is Old for a race that has not been replayed. It also returns the race at the lines that were.
func (c *Comparison) Blame(findings Findings, race analysis.Race) (Blame, analysis.Race) {
	s, replayed := c.suspects[race.Id]
	if !replayed {
		return Old, race
	}
	s.FieldRaced = slices.ContainsFunc(findings.racesOf(race.Finding), func(other analysis.Race) bool {
		known, replayed := c.suspects[other.Id]
		return other.HiddenBy == "" && (!c.Focus.Race(other.Race) || replayed && known.Blame() == Old)
	})
	s.race.CollidedLines = race.CollidedLines
	return s.Blame(), s.race
}
