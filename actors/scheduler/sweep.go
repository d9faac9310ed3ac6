package scheduler

import (
	"cmp"
	"math"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

const (
	maxRecentRuns = 24
	// A poorer sweep brings less than the single try that it would displace.
	minPromise = 0.4
	// A sweep's first hold repeats the prediction exactly, so a failure there says as much as this many elsewhere.
	leadersTries = 4
)

// sweeps is the source that goes after many races in one run, from the chances that recent runs have
// brought. One at a time, the hidden ones would wait for hours, and yet they are most of what KCSAN
// reports and people ask about.
type sweeps struct {
	deaf
	happened func(race string) bool
	wanted   bool // a campaign with a focus has no use for races at large

	recent []*recentRun
	counts map[string]sweepCount // by race
}

// A recentRun has chances that have not been taken.
type recentRun struct {
	request *messages.RunRequested
	chances []*messages.Chance
	sweep   race.Sweep // as last worked out
}

type sweepCount struct{ seen, tried uint32 }

func newSweeps(happened func(race string) bool, wanted bool) *sweeps {
	return &sweeps{happened: happened, wanted: wanted, counts: map[string]sweepCount{}}
}

func (s *sweeps) Learn(judged *messages.RunJudged, _ time.Time) []*messages.Event {
	if !s.wanted || len(judged.Chances) == 0 {
		return nil
	}
	if judged.Request.Purpose() == messages.Explore {
		for _, chance := range judged.Chances {
			count := s.counts[chance.Race]
			count.seen++
			s.counts[chance.Race] = count
		}
	}
	run := &recentRun{request: judged.Request, chances: slices.Clone(judged.Chances)}
	s.recent = append(lastOf(s.recent, 2*maxRecentRuns), run)
	return nil
}

func lastOf(runs []*recentRun, n int) []*recentRun { return runs[max(0, len(runs)-n):] }

// Next returns the best sweep, or nil if none is worth a run.
func (s *sweeps) Next(draw) *messages.RunRequested {
	for _, run := range s.recent {
		s.plan(run)
	}
	s.recent = slices.DeleteFunc(s.recent, func(run *recentRun) bool { return run.sweep.Promise < minPromise })
	if len(s.recent) == 0 {
		return nil
	}
	slices.SortStableFunc(s.recent, func(a, b *recentRun) int { return cmp.Compare(a.sweep.Yield(), b.sweep.Yield()) })
	s.recent = lastOf(s.recent, maxRecentRuns)

	best := s.recent[len(s.recent)-1]
	aimed := best.sweep.Races()
	s.charge(aimed, 1)
	s.charge(best.sweep.Leaders(), leadersTries-1)
	isTaken := func(c *messages.Chance) bool { return slices.Contains(aimed, c.Race) }
	best.chances = slices.DeleteFunc(best.chances, isTaken)
	return &messages.RunRequested{
		Goal: messages.Goal_GOAL_CONFIRM, Program: best.request.Program, Predictor: "sweep",
		Schedule: best.sweep.Schedule(best.request.Schedule),
	}
}

func (s *sweeps) plan(run *recentRun) {
	run.chances = slices.DeleteFunc(run.chances, func(c *messages.Chance) bool { return s.happened(c.Race) })
	weighted := make([]race.WeightedChance, len(run.chances))
	for i, chance := range run.chances {
		weighted[i] = race.WeightedChance{Chance: chance, Worth: s.worth(chance)}
	}
	run.sweep = race.PlanSweep(run.request.Schedule, weighted)
}

// worth grows with the programs that have a race, since users meet the common ones. Each
// try in vain makes it likelier that the prediction is false.
func (s *sweeps) worth(chance *messages.Chance) float64 {
	count := s.counts[chance.Race]
	worth := math.Sqrt(float64(1+count.seen)) * math.Pow(0.7, float64(count.tried))
	if !chance.Hidden {
		worth *= 2
	}
	return worth
}

// charge counts tries in advance. The count of a race that collides no longer matters.
func (s *sweeps) charge(races []string, tries uint32) {
	for _, id := range races {
		count := s.counts[id]
		count.tried += tries
		s.counts[id] = count
	}
}

func (s *sweeps) Done() bool { return len(s.recent) == 0 }

// save leaves out the recent runs: after a restart, the next ones bring new chances.
func (s *sweeps) save() map[string]*messages.SweepCount {
	saved := map[string]*messages.SweepCount{}
	for id, count := range s.counts {
		if !s.happened(id) {
			saved[id] = &messages.SweepCount{Seen: count.seen, Tried: count.tried}
		}
	}
	return saved
}

func (s *sweeps) restore(saved map[string]*messages.SweepCount) {
	for id, count := range saved {
		s.counts[id] = sweepCount{count.Seen, count.Tried}
	}
}
