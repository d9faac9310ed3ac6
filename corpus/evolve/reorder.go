package evolve

import (
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// One program has few scouts, and so each can have all the cuts that a short program has room for.
const cutsOfAScout = 16

// A Reordering forces the orders of one program of a user's. It changes
// only the main list, and so adds no call and leaves each thread's order as it is.
type Reordering struct {
	scouts  []prog.Prog // that are yet to run
	gaps    gaps
	free    map[uint32]int  // by gap: how many calls can be made in it
	flights map[uint64]bool // by run
}

// NewReordering scouts a program as it is listed, and with each thread as early as it can be.
func NewReordering(program *messages.Program) *Reordering {
	p, _ := prog.Unpack(program) // one that does not unpack is refused when it is to run
	r := &Reordering{
		scouts: []prog.Prog{p}, gaps: newGaps(), free: map[uint32]int{}, flights: map[uint64]bool{},
	}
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
		r.scouts, r.flights[run] = r.scouts[1:], true
		schedule := &messages.Schedule{InTurn: true, DiskLatencyUs: slowDiskUS, Inspection: thoroughly(run)}
		schedule.Inspection.Cuts = cutsOfAScout
		return &messages.RunRequested{Goal: messages.Goal_GOAL_SCOUT, Program: p.Message(), Schedule: schedule}
	}
	if len(r.flights) > 0 && len(r.gaps.tries) == 0 {
		return nil // a scout is still out, and may have a gap in a better order
	}
	next := r.gaps.take(1, asVictim)
	if next == nil {
		return nil
	}
	r.flights[run] = true
	schedule, park := next.scheduleFor(next.program)
	reordered, until := next.around(next.Gap)
	park.Until, park.PatienceUs = uint32(until), lingerUS
	schedule.Inspection = thoroughly(run)
	return &messages.RunRequested{Goal: messages.Goal_GOAL_INTRUDE, Program: reordered.Message(), Schedule: schedule}
}

// Learn takes a run out of flight. It keeps each gap as in the scout that leaves the other threads most calls.
func (r *Reordering) Learn(judged *messages.RunJudged) {
	request := judged.Request
	if !r.flights[request.RunId] {
		return
	}
	r.Forget(request.RunId)
	if request.Goal != messages.Goal_GOAL_SCOUT {
		return
	}
	p, _ := prog.Unpack(request.Program) // it has run
	scene := newScene(p, sceneOf(judged))
	for seen := range scene.sightings(judged.Leads.GetGaps()) {
		_, end := scene.around(seen.Gap)
		free := end - int(seen.Park.Call) - 1
		if seen.Park.IntoUnmount {
			free = 1 // the unmount, and any other call may only wait for the victim
		}
		// A nesting's lock has a gap of another kind too.
		if free > r.free[seen.Id] && seen.Kind != messages.GapKind_GAP_KIND_NESTING {
			r.free[seen.Id] = free
			r.gaps.put(seen, true)
		}
	}
}

// around returns the program with all the calls that can come during a gap right after its victim, and where those end.
// A call may return and leave work in the background or at the disk, and its own thread can then intrude on that.
func (s *scene) around(g *messages.Gap) (reordered prog.Prog, until int) {
	reordered, until = s.program.OthersFirst(int(g.Park.Call))
	if g.InBackground || g.Park.AtDisk {
		until = len(reordered)
	}
	return reordered, until
}

// Forget takes a run out of flight that will not be judged.
func (r *Reordering) Forget(run uint64) { delete(r.flights, run) }

// Done reports whether every gap has been tried.
func (r *Reordering) Done() bool {
	return len(r.scouts)+len(r.flights) == 0 && len(r.gaps.tries) == len(r.gaps.all)
}
