package scheduler

import (
	"cmp"
	"math"
	"slices"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

const (
	maxGrounds = 24
	// A poorer sweep brings less than the single try that it would displace.
	minPromise = 0.4
	// A sweep's first hold repeats the prediction exactly, so a failure there says as much as this many elsewhere.
	leadersTries = 4
)

// A sweeper goes after many races in one run, from the chances that recent runs have brought. By their cost
// in the backlog the hidden ones would wait for hours, and yet they are most of what KCSAN reports and people
// ask about. It has no journal: after a restart, the next runs bring new chances.
type sweeper struct {
	grounds []*ground
	tallies map[string]tally // by race
}

// A ground is a run with chances that have not been taken.
type ground struct {
	request *messages.RunRequested
	chances []*messages.Chance
	plan    analysis.Plan // as last worked out
}

type tally struct{ seen, tried int }

func (s *sweeper) add(judged *messages.RunJudged) {
	if len(judged.Chances) == 0 {
		return
	}
	if s.tallies == nil {
		s.tallies = map[string]tally{}
	}
	for _, chance := range judged.Chances {
		if t := s.tallies[chance.Race]; judged.Request.Purpose() == messages.Explore {
			s.tallies[chance.Race] = tally{t.seen + 1, t.tried}
		}
	}
	s.grounds = append(s.grounds[max(0, len(s.grounds)-2*maxGrounds):], &ground{request: judged.Request, chances: slices.Clone(judged.Chances)})
}

// worth grows with the programs that have a race, since users meet the common ones. Each
// try in vain makes it likelier that the prediction is false.
func (s *sweeper) worth(chance *messages.Chance) float64 {
	t := s.tallies[chance.Race]
	worth := math.Sqrt(float64(1+t.seen)) * math.Pow(0.7, float64(t.tried))
	if !chance.Hidden {
		worth *= 2
	}
	return worth
}

// next returns the best sweep, or nil if none is worth a run.
func (s *sweeper) next(collided func(race string) bool) *messages.RunRequested {
	for _, g := range s.grounds {
		g.chances = slices.DeleteFunc(g.chances, func(c *messages.Chance) bool { return collided(c.Race) })
		stakes := make([]analysis.Stake, len(g.chances))
		for i, chance := range g.chances {
			stakes[i] = analysis.Stake{Chance: chance, Worth: s.worth(chance)}
		}
		g.plan = analysis.PlanSweep(g.request.Schedule, stakes)
	}
	s.grounds = slices.DeleteFunc(s.grounds, func(g *ground) bool { return g.plan.Promise < minPromise })
	if len(s.grounds) == 0 {
		return nil
	}
	slices.SortStableFunc(s.grounds, func(a, b *ground) int { return cmp.Compare(a.plan.Yield(), b.plan.Yield()) })
	s.grounds = s.grounds[max(0, len(s.grounds)-maxGrounds):]

	best := s.grounds[len(s.grounds)-1]
	aimed := best.plan.Races()
	s.charge(aimed, 1)
	s.charge(best.plan.Leaders(), leadersTries-1)
	best.chances = slices.DeleteFunc(best.chances, func(c *messages.Chance) bool { return slices.Contains(aimed, c.Race) })
	return &messages.RunRequested{Program: best.request.Program, Schedule: best.plan.Schedule(best.request.Schedule)}
}

// charge counts tries in advance. The tally of a race that collides no longer matters.
func (s *sweeper) charge(races []string, tries int) {
	for _, race := range races {
		s.tallies[race] = tally{s.tallies[race].seen, s.tallies[race].tried + tries}
	}
}
