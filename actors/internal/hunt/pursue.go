// Package hunt makes a known race collide again: in a smaller program, after
// another boot, or in another kernel. It has no clock and does no I/O of its own.
package hunt

import (
	"cmp"
	"math/rand/v2"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

// A Runner makes a run that has a quarry, and says what it saw. Once it has
// failed, or been told to stop, it returns nil.
type Runner func(*messages.RunRequested) *messages.Sighting

// A Trail is what a pursuit's runs have shown.
type Trail struct {
	Runs      int
	Collision *messages.Race // with the program and the schedule that made it
	Predicted bool
	Reached   [2]bool
	Guards    []*messages.Guard
}

// A Pursuit scouts with delays alone, and follows each lead with holds, as a campaign confirms a prediction.
type Pursuit struct {
	Run    Runner
	Quarry *messages.Quarry
	Random *rand.Rand
	Trail
}

// Chase tries a program under some scouting schedules: the delays of first, and then random ones.
func (p *Pursuit) Chase(program *messages.Program, first *messages.Schedule, scouts int) (collided bool) {
	schedule := proto.CloneOf(cmp.Or(first, &messages.Schedule{}))
	schedule.Holds, schedule.Coda, schedule.Deadline = nil, 0, 0
	for range scouts {
		sighting := p.Try(program, schedule)
		if sighting == nil || p.Collision != nil || p.follow(program, sighting) {
			break
		}
		schedule = redelayed(p.Random, schedule)
	}
	return p.Collision != nil
}

// redelayed returns new delays, for the same window if there is a workload.
func redelayed(random *rand.Rand, old *messages.Schedule) *messages.Schedule {
	schedule := corpus.Delays(random)
	schedule.Window = old.Window
	return schedule
}

// follow gives a prediction every tactic. Two accesses that the run ordered get a
// brief and a patient hold, which may turn them into one.
func (p *Pursuit) follow(program *messages.Program, sighting *messages.Sighting) (over bool) {
	if sighting.Lead == nil {
		return false
	}
	lead := sighting.Lead
	lead.HiddenBy = ""
	tries := analysis.Tries(lead)
	if !sighting.Predicted {
		tries = min(tries, 2)
	}
	for try := range tries {
		schedule, _ := analysis.Confirmation([]*messages.Race{lead}, try)
		next := p.Try(program, schedule)
		if next == nil || p.Collision != nil {
			return true
		}
		if next.Predicted && !sighting.Predicted {
			return p.follow(program, next)
		}
	}
	return false
}

// Try makes one run, and adds what it shows to the trail.
func (p *Pursuit) Try(program *messages.Program, schedule *messages.Schedule) *messages.Sighting {
	sighting := p.Run(&messages.RunRequested{Program: program, Schedule: schedule, Quarry: p.Quarry})
	if sighting == nil {
		return nil
	}
	for _, race := range []*messages.Race{sighting.Collision, sighting.Lead} {
		if race != nil {
			race.Program, race.Schedule = program, schedule
		}
	}
	p.Runs++
	p.Collision, p.Predicted = cmp.Or(p.Collision, sighting.Collision), p.Predicted || sighting.Predicted
	for side, reached := range sighting.Reached[:min(len(sighting.Reached), 2)] {
		p.Reached[side] = p.Reached[side] || reached
	}
	for _, guard := range sighting.Guards {
		if !slices.ContainsFunc(p.Guards, func(g *messages.Guard) bool { return proto.Equal(g, guard) }) {
			p.Guards = append(p.Guards, guard)
		}
	}
	return sighting
}
