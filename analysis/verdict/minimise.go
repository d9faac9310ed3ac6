package verdict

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
	schedulesATry = 2
	// After this many runs, the best so far has to do.
	maxRuns = 150
)

type minimiser struct {
	runner    Runner
	quarry    *messages.Quarry
	random    *rand.Rand
	best      *messages.Finding
	needsPark bool     // it is a breach that its run has been seen not to have without one
	rareCalls []string // likewise, without any one of these
	runs      int
	stopped   bool
}

// Minimise finds the fewest calls, the plainest arguments and the fewest delays with which a finding
// still happens, in the kernel that it was found in. It returns nil if the runner stopped.
func Minimise(run Runner, found *messages.Finding, sites *messages.SiteTable) *messages.Minimised {
	m := &minimiser{runner: run, quarry: analysis.DescribeExactly(found, sites), random: randomFor(found), best: found}
	m.needsPark = found.Breach != nil && !found.Breach.Unforced && len(found.Schedule.Parks()) > 0
	m.rareCalls = found.Breach.GetRareCalls()
	if found.Harmful() {
		m.minimiseHarm()
	} else {
		m.dropCalls()
	}
	m.dropDelays()
	result := m.pursuit().measure(m.best)
	if result != nil && needsLuck(result) {
		result = m.pursuit().likelier(result, m.parked(result.Smallest().Program))
	}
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
	if request.Goal != messages.Goal_GOAL_SCOUT {
		request.Goal = messages.Goal_GOAL_MINIMISE
	}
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
	isOtherLoss := m.best.Kind == messages.KindDataLoss && p.Recurrence.Breach.GetReordered() != m.best.Breach.GetReordered()
	if isOtherLoss || m.needsPark && !m.isForced(p.Recurrence) {
		return false
	}
	m.best = p.Recurrence
	return true
}

// isForced reports whether a finding needs its parks. Many bugs lose data in the same
// way, and one that needs no park would else take the place of the one that is minimised.
func (m *minimiser) isForced(found *messages.Finding) bool {
	return len(found.Schedule.Parks()) > 0 && m.pursuit().try(found.Program, found.Schedule.Unheld()).Recurrence() == nil
}

// minimiseHarm goes round while that pays: without one call, another may no longer be needed, nor a second thread.
func (m *minimiser) minimiseHarm() {
	for calls := -1; calls != len(m.best.Program.GetCalls()); {
		calls = len(m.best.Program.GetCalls())
		m.dropConcurrency()
		m.dropHolds()
		m.dropCalls()
	}
	m.keepListedOrder()
	m.traceAll()
}

// keepListedOrder tries to have the calls begin as a report lists them, and as a C reproducer makes them.
func (m *minimiser) keepListedOrder() {
	if listed := proto.CloneOf(m.best.Schedule); listed.GetPassesOver() {
		listed.PassesOver = false
		m.happens(m.best.Program, listed, 1)
	}
}

// parked returns the smallest form of the harm under a park, or nil if no park brings it about.
func (m *minimiser) parked(program *messages.Program) *messages.Finding {
	found := m.pursuit().park(program)
	if found == nil {
		return nil
	}
	m.best, m.runs = found, 0
	m.minimiseHarm()
	return m.best
}

// traceAll gives a report the stacks of what the head allocates, and lets a replay see a run come to a place in the
// unmount. But what is traced takes more of the guest's time, and some findings do not survive that.
func (m *minimiser) traceAll() {
	if whole := toTheEnd(m.best.Schedule); whole.TracedFrom() > 0 {
		whole.SkipsHead = false
		m.happens(m.best.Program, whole, 1)
	}
	if whole := toTheEnd(m.best.Schedule); whole.SkipsUnmount && m.best.Breach == nil {
		whole.SkipsUnmount = false
		m.happens(m.best.Program, whole, 1)
	}
}

// dropConcurrency tries the calls one after the other, and then at least without holds.
func (m *minimiser) dropConcurrency() {
	unheld := toTheEnd(m.best.Schedule).Unheld()
	if m.best.Program.Threads() > 1 && m.happens(corpus.OnOneThread(m.best.Program), unheld, schedulesATry) {
		return
	}
	if len(m.best.Schedule.GetHolds()) > 0 {
		m.happens(m.best.Program, unheld, schedulesATry)
	}
}

// dropCalls keeps those that the two sides of a race are in, and those from which parks count.
func (m *minimiser) dropCalls() {
	var essential []int
	for _, side := range []*messages.Side{m.best.Race.GetFirst(), m.best.Race.GetSecond()} {
		if side != nil && side.Context.Call != nil {
			essential = append(essential, int(*side.Context.Call))
		}
	}
	whole := m.best.Schedule
	for _, park := range whole.Parks() {
		essential = append(essential, int(park.Call))
	}
	corpus.Minimise(m.best.Program, essential, func(smaller *messages.Program, kept []uint32) bool {
		return m.runs < maxRuns && m.hasRareCalls(smaller) && m.happens(smaller, renumbered(whole, kept), schedulesATry)
	})
}

func (m *minimiser) hasRareCalls(program *messages.Program) bool {
	for _, name := range m.rareCalls {
		if !slices.ContainsFunc(program.Calls, func(call *messages.Call) bool { return call.Name == name }) {
			return false
		}
	}
	return true
}

// renumbered returns a schedule for the program that has only the calls of some indexes.
func renumbered(schedule *messages.Schedule, kept []uint32) *messages.Schedule {
	place := func(call uint32) uint32 {
		i, _ := slices.BinarySearch(kept, call)
		return uint32(i)
	}
	schedule = proto.CloneOf(schedule)
	schedule.Head = place(schedule.Head)
	for _, park := range schedule.Parks() {
		park.Call, park.Until = place(park.Call), place(park.Until)
	}
	return schedule
}

// dropHolds tries the schedule without each one, and else with a park ending as soon as its intruders have run.
func (m *minimiser) dropHolds() {
	for i := len(m.best.Schedule.GetHolds()) - 1; i >= 0; i-- {
		fewer, brief := toTheEnd(m.best.Schedule), toTheEnd(m.best.Schedule)
		fewer.Holds = slices.Delete(fewer.Holds, i, i+1)
		brief.Holds[i].PatienceUs = 0
		switch hold := m.best.Schedule.Holds[i]; {
		case len(fewer.Holds) > 0 && m.happens(m.best.Program, fewer, 1):
		case hold.IsPark() && hold.PatienceUs > 0:
			m.happens(m.best.Program, brief, 1)
		}
	}
}

// dropDelays tries none at all, and then a sixteenth as many.
func (m *minimiser) dropDelays() {
	own := m.best.Schedule
	bare := withDelays(own, &messages.Schedule{})
	bare.Holds = own.GetHolds()
	if own.GetMeanGap() == 0 || m.happens(m.best.Program, bare, 1) {
		return
	}
	sparse := proto.CloneOf(own)
	sparse.MeanGap *= 16
	m.happens(m.best.Program, sparse, 1)
}
