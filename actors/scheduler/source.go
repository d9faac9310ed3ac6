package scheduler

import (
	"cmp"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/fsrace/fsrace/messages"
)

// A source asks for runs of one goal. Every source hears of every finding and every run, and picks out its own.
type source interface {
	// Next returns a run, which is then in flight, or nil if it has none to ask for now.
	Next(d draw) *messages.RunRequested
	// Learn takes what came of a run, and returns the events that this comes to.
	Learn(judged *messages.RunJudged, now time.Time) []*messages.Event
	// Lose takes a run that will not be judged. If that always fails, it has been set aside.
	Lose(run uint64, setAside bool)
	// Notice takes a finding that the ledger has recorded, and that is in focus.
	Notice(f *messages.Finding)
	// Done reports whether it will ask for no more runs, unless it hears something new.
	Done() bool
}

// A draw is what a source gets to make a request with.
type draw struct {
	run    uint64
	now    time.Time
	random *rand.Rand
}

// deaf is for a source to embed that has no use for some of what it hears.
type deaf struct{}

func (deaf) Learn(*messages.RunJudged, time.Time) []*messages.Event { return nil }
func (deaf) Lose(uint64, bool)                                      {}
func (deaf) Notice(*messages.Finding)                               {}

// A pressure is how many predictions the user waits for. A race is of use only once it has
// collided, and confirmations find further races on their way, so they then get most runs.
type pressure int

const (
	few pressure = iota
	some
	many
)

// weights has a share's part of the time under each pressure.
type weights [many + 1]int

// A share gives each of its turns to the first of its sources that has a run.
type share struct {
	weights weights
	sources []source
	fades   bool // its weights fall as the campaign goes on
	credit  float64
	cost    float64 // of its latest runs, in records
	flights map[uint64]bool
}

// What a run costs besides its records, in records. A serial order or a recovery costs about the same.
const overhead = 55_000

func newShare(w weights, sources ...source) *share {
	return &share{weights: w, sources: sources, cost: 4 * overhead, flights: map[uint64]bool{}}
}

func (s *share) next(d draw) *messages.RunRequested {
	for _, source := range s.sources {
		if request := source.Next(d); request != nil {
			s.flights[d.run] = true
			return request
		}
	}
	return nil
}

// rate is its part of the runs, when the campaign has come to one of them.
func (s *share) rate(p pressure, run uint64) float64 {
	const fadingRuns, least = 10_000, 0.3
	rate := float64(s.weights[p]) / s.cost
	if s.fades {
		rate *= max(least, 1-(1-least)*float64(run)/fadingRuns)
	}
	return rate
}

// A mix takes turns among shares by their weights, as evenly as can be. A share with nothing to do passes its turn.
type mix []*share

func (m mix) next(d draw, p pressure) *messages.RunRequested {
	ready := slices.DeleteFunc(slices.Clone(m), func(s *share) bool { return s.weights[p] == 0 })
	untried := slices.Clone(ready)
	for len(untried) > 0 {
		s := ready.turn(p, d.run)
		if !slices.Contains(untried, s) {
			continue
		}
		if request := s.next(d); request != nil {
			return request
		}
		untried = slices.DeleteFunc(untried, func(other *share) bool { return other == s })
	}
	return nil
}

// fading has all its shares fade.
func (m mix) fading() mix {
	for _, s := range m {
		s.fades = true
	}
	return m
}

// turn is smooth weighted round robin: each share earns its rate, and the richest pays for the turn.
func (m mix) turn(p pressure, run uint64) *share {
	total := 0.0
	for _, s := range m {
		total += s.rate(p, run)
	}
	for _, s := range m {
		s.credit += s.rate(p, run) / total
	}
	richest := slices.MaxFunc(m, func(a, b *share) int { return cmp.Compare(a.credit, b.credit) })
	richest.credit--
	return richest
}

// land takes a run out of flight, and charges its share for some records, if there were any.
func (m mix) land(run uint64, records uint32) {
	for _, s := range m {
		if s.flights[run] && records > 0 {
			s.cost += (overhead + float64(records) - s.cost) / 8
		}
		delete(s.flights, run)
	}
}
