package hunt

import (
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

const (
	// Most of a smaller program's failures are for a call that is missed, and not for its timing.
	scoutsATry = 2
	// After this many runs, the best so far has to do.
	maxRuns = 150
	// The hit rate is of this many runs.
	samples = 8
)

// Minimise finds the fewest calls, the plainest arguments and the fewest delays
// with which a confirmed race still collides. It returns nil if the runner stopped.
func Minimise(run Runner, race *messages.Race, random *rand.Rand) *messages.Minimised {
	m := minimiser{quarry: analysis.QuarryAt(race), random: random, best: race}
	m.run = func(request *messages.RunRequested) (sighting *messages.Sighting) {
		if !m.stopped {
			sighting = run(request)
		}
		m.runs, m.stopped = m.runs+1, sighting == nil
		return sighting
	}
	var essential []int
	for _, side := range []*messages.Side{race.First, race.Second} {
		if call := side.Context.Call; call != nil {
			essential = append(essential, int(*call))
		}
	}
	corpus.Minimise(race.Program, essential, func(smaller *messages.Program) bool {
		return m.runs < maxRuns && m.collides(smaller, m.best.Schedule, scoutsATry)
	})
	m.dropDelays()
	result := &messages.Minimised{Id: race.Id, Race: m.best, CallsBefore: uint32(len(race.Program.Calls)), Runs: samples, Hits: m.hits()}
	if m.stopped {
		return nil
	}
	return result
}

type minimiser struct {
	run     Runner
	quarry  *messages.Quarry
	random  *rand.Rand
	best    *messages.Race
	runs    int
	stopped bool
}

func (m *minimiser) pursuit() *Pursuit {
	return &Pursuit{Run: m.run, Quarry: m.quarry, Random: m.random}
}

// collides takes no collision that a rule hides for one that none does: with other arguments, a write may change nothing.
func (m *minimiser) collides(program *messages.Program, delays *messages.Schedule, scouts int) bool {
	p := m.pursuit()
	if !p.Chase(program, delays, scouts) || p.Collision.HiddenBy != "" && m.quarry.HiddenBy == "" {
		return false
	}
	m.best = p.Collision
	return true
}

// dropDelays tries none at all, and then a sixteenth as many.
func (m *minimiser) dropDelays() {
	sparse := proto.CloneOf(m.best.Schedule)
	sparse.MeanGap *= 16
	if sparse.MeanGap > 0 && !m.collides(m.best.Program, nil, 1) {
		m.collides(m.best.Program, sparse, 1)
	}
}

// hits is under other delays, since under its own the run always repeats.
func (m *minimiser) hits() (hits uint32) {
	for range samples {
		schedule := redelayed(m.random, m.best.Schedule)
		schedule.Holds, schedule.Coda = slices.Clone(m.best.Schedule.Holds), m.best.Schedule.Coda
		if m.pursuit().Try(m.best.Program, schedule).GetCollision() != nil {
			hits++
		}
	}
	return hits
}
