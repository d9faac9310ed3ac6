package race

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/explain"
	"github.com/fsrace/fsrace/messages"
)

// Further apart, hardly any two accesses meet under a brief hold.
const maxDistance = 100_000

// Chances returns the best chance of each race that the run predicts and that is still open. They
// cost far less than a described race, so every run can bring its own, and a race that is
// common gets many. There are none if the run's schedule leaves little room for more holds.
func Chances(run *index.Run, open func(race string) bool) (chances []*messages.Chance) {
	if roomIn(run.Request.GetSchedule()) < maxTogether-2 {
		return nil
	}
	var cases []explain.Case
	var firsts []int
	collided := map[string]bool{}
	for _, c := range casesOf(run) { // the collisions come first
		collided[c.Race.Id] = collided[c.Race.Id] || c.Collided()
		if collided[c.Race.Id] || c.Second-c.First > maxDistance {
			continue
		}
		if open(c.Race.Id) && explain.CanWait(conflict.Of(run), c.Conflict) {
			cases = append(cases, c)
			firsts = append(firsts, c.First)
		}
	}
	visits := run.VisitsTo(firsts)
	for _, c := range cases {
		chances = append(chances, &messages.Chance{
			Race: c.Race.Id, Hidden: c.Race.HiddenBy != "", First: uint32(c.First), Second: uint32(c.Second),
			Hold: &messages.Hold{
				Pc: uint32(c.A.PC), Partner: uint32(c.B.PC), Skip: visits.Before(c.First, c.A.PC),
				Tries: 3, PatienceUs: 3 * soonUS(uint32(c.Second-c.First)),
			},
		})
	}
	slices.SortStableFunc(chances, func(a, b *messages.Chance) int {
		return cmp.Or(cmp.Compare(a.Race, b.Race), finding.Prefer(!a.Hidden, !b.Hidden), cmp.Compare(odds(b), odds(a)))
	})
	return slices.CompactFunc(chances, func(a, b *messages.Chance) bool { return a.Race == b.Race })
}

// odds is about how often a chance collides after other holds have made the run stray. The
// later side may then be past, and another access may have the number of the visit.
func odds(c *messages.Chance) float64 {
	return 0.4 / (1 + float64(c.Second-c.First)/20_000) / (1 + float64(c.Hold.Skip)/40)
}
