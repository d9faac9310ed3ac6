package verdict

import (
	"math/rand/v2"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

const (
	// Most of a smaller program's failures are for a call that is missed, and not for its timing.
	schedulesATry = 2
	// After this many runs, the best so far has to do.
	maxRuns = 150
)

type minimiser struct {
	runner  Runner
	quarry  *messages.Quarry
	random  *rand.Rand
	best    *messages.Finding
	runs    int
	stopped bool
}

// Minimise finds the fewest calls, the plainest arguments and the fewest delays with which a finding
// still happens, in the kernel that it was found in. It returns nil if the runner stopped.
func Minimise(run Runner, found *messages.Finding, sites *messages.SiteTable) *messages.Minimised {
	m := &minimiser{runner: run, quarry: analysis.DescribeExactly(found, sites), random: randomFor(found), best: found}
	if found.Harmful() {
		m.minimiseHarm()
	} else {
		m.dropCalls()
	}
	m.dropDelays()
	result := m.pursuit().measure(m.best)
	if result != nil {
		result.CallsBefore = uint32(len(found.Program.GetCalls()))
	}
	return result
}

func (m *minimiser) pursuit() *pursuit { return newPursuit(m.run, m.quarry, m.random) }

func (m *minimiser) run(request *messages.RunRequested) *messages.Sighting {
	if m.stopped {
		return nil
	}
	request.Goal = messages.Goal_GOAL_MINIMISE
	sighting := m.runner(request)
	m.runs++
	m.stopped = sighting == nil
	return sighting
}

// happens takes no finding that a rule hides for one that none does: with other arguments, a write may change nothing.
func (m *minimiser) happens(program *messages.Program, schedule *messages.Schedule, tries int) bool {
	p := m.pursuit()
	if !p.chase(program, schedule, tries) || p.Recurrence.HiddenBy != "" && m.quarry.HiddenBy == "" {
		return false
	}
	m.best = p.Recurrence
	return true
}

// minimiseHarm goes round while that pays: without one call, another may no longer be needed, nor a second thread.
func (m *minimiser) minimiseHarm() {
	for {
		calls := len(m.best.Program.GetCalls())
		m.dropConcurrency()
		m.dropCalls()
		if len(m.best.Program.GetCalls()) == calls {
			return
		}
	}
}

// dropConcurrency tries the calls one after the other, and then at least without holds.
func (m *minimiser) dropConcurrency() {
	unheld := toTheEnd(m.best.Schedule)
	unheld.Holds = nil
	if m.best.Program.Threads() > 1 && m.happens(corpus.OnOneThread(m.best.Program), unheld, schedulesATry) {
		return
	}
	if len(m.best.Schedule.GetHolds()) > 0 {
		m.happens(m.best.Program, unheld, schedulesATry)
	}
}

// dropCalls keeps those that the two sides of a race are in.
func (m *minimiser) dropCalls() {
	var essential []int
	for _, side := range []*messages.Side{m.best.Race.GetFirst(), m.best.Race.GetSecond()} {
		if side != nil && side.Context.Call != nil {
			essential = append(essential, int(*side.Context.Call))
		}
	}
	corpus.Minimise(m.best.Program, essential, func(smaller *messages.Program) bool {
		return m.runs < maxRuns && m.happens(smaller, m.best.Schedule, schedulesATry)
	})
}

// dropDelays tries none at all, and then a sixteenth as many.
func (m *minimiser) dropDelays() {
	own := m.best.Schedule
	if own.GetMeanGap() == 0 || m.happens(m.best.Program, &messages.Schedule{Holds: own.Holds, Window: own.Window}, 1) {
		return
	}
	sparse := proto.CloneOf(own)
	sparse.MeanGap *= 16
	m.happens(m.best.Program, sparse, 1)
}
