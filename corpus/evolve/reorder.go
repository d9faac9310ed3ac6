package evolve

import (
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// A Reordering forces the orders of one program of a user's. It changes
// only the main list, and so adds no call and leaves each thread's order as it is.
type Reordering struct {
	scouts  []prog.Prog // that are yet to run
	gaps    gaps
	flights map[uint64]*messages.Gap // by run; nil for a scout
}

// NewReordering scouts a program as it is listed, and with each thread as early as it can be.
func NewReordering(program *messages.Program) *Reordering {
	p, _ := prog.Unpack(program) // one that does not unpack is refused when it is to run
	r := &Reordering{scouts: []prog.Prog{p}, gaps: newGaps(), flights: map[uint64]*messages.Gap{}}
	for thread := range prog.MaxThreads {
		first := p.ThreadFirst(thread)
		if !slices.ContainsFunc(r.scouts, func(other prog.Prog) bool { return slices.Equal(other, first) }) {
			r.scouts = append(r.scouts, first)
		}
	}
	return r
}

// Next returns the run of an id, which is then in flight, or nil. Each gap is tried once.
func (r *Reordering) Next(run uint64) *messages.RunRequested {
	if len(r.scouts) > 0 {
		p := r.scouts[0]
		r.scouts, r.flights[run] = r.scouts[1:], nil
		schedule := &messages.Schedule{InTurn: true, DiskLatencyUs: slowDiskUS}
		return &messages.RunRequested{Goal: messages.Goal_GOAL_SCOUT, Program: p.Message(), Schedule: schedule}
	}
	next := r.gaps.take(1)
	if next == nil {
		return nil
	}
	r.flights[run] = next.Gap
	schedule, park := next.scheduleFor(next.program)
	reordered, free := next.program.OthersFirst(int(park.Call))
	park.Until, park.PatienceUs = uint32(free), lingerUS
	return &messages.RunRequested{Goal: messages.Goal_GOAL_INTRUDE, Program: reordered.Message(), Schedule: schedule}
}

// Learn takes a run out of flight. It keeps the gaps after which another thread has a call.
func (r *Reordering) Learn(judged *messages.RunJudged) {
	request := judged.Request
	if _, ours := r.flights[request.RunId]; !ours {
		return
	}
	r.Forget(request.RunId)
	if request.Goal != messages.Goal_GOAL_SCOUT {
		return
	}
	calls, scene := request.Program.Calls, newScene(judged)
	for _, seen := range judged.Leads.GetGaps() {
		isOther := func(c *messages.Call) bool { return c.Thread != calls[seen.Victim].Thread }
		// Every lock has a gap of another kind too.
		if seen.Kind != messages.GapKind_GAP_KIND_NESTING && slices.ContainsFunc(calls[seen.Park.Call+1:], isOther) {
			r.gaps.add(sighting{Gap: seen, scene: scene})
		}
	}
}

// Forget takes a run out of flight that will not be judged.
func (r *Reordering) Forget(run uint64) { delete(r.flights, run) }

// Done reports whether every gap has been tried.
func (r *Reordering) Done() bool {
	return len(r.scouts)+len(r.flights) == 0 && len(r.gaps.tries) == len(r.gaps.all)
}
