package messages

import (
	"cmp"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
)

// The purposes of a run, as SQL spells them.
const (
	Explore  = "explore"
	Confirm  = "confirm"
	Try      = "trial"
	Minimise = "minimise"
	Scout    = "scout"
	Intrude  = "intrude"
)

var purposes = map[Goal]string{
	Goal_GOAL_EXPLORE: Explore, Goal_GOAL_CONFIRM: Confirm, Goal_GOAL_TRIAL: Try, Goal_GOAL_MINIMISE: Minimise,
	Goal_GOAL_SCOUT: Scout, Goal_GOAL_INTRUDE: Intrude,
}

// Purpose returns the run's goal as SQL spells it.
func (r *RunRequested) Purpose() string { return purposes[cmp.Or(r.GetGoal(), r.goalInFormat1())] }

// SeeksGaps reports whether the run scouts or intrudes.
func (r *RunRequested) SeeksGaps() bool {
	return r.GetGoal() == Goal_GOAL_SCOUT || r.GetGoal() == Goal_GOAL_INTRUDE
}

// goalInFormat1 is for the requests that a stopped campaign of that format has left on the bus, which name no goal.
func (r *RunRequested) goalInFormat1() Goal {
	switch {
	case r.GetQuarry() != nil:
		return Goal_GOAL_MINIMISE
	case r.GetTrial() != nil:
		return Goal_GOAL_TRIAL
	case r.GetOrigin() == Origin_ORIGIN_UNSPECIFIED && len(r.GetSchedule().GetHolds()) > 0:
		return Goal_GOAL_CONFIRM
	default:
		return Goal_GOAL_EXPLORE
	}
}

// Threads counts the threads that have a call.
func (p *Program) Threads() int {
	threads := map[uint32]bool{}
	for _, call := range p.GetCalls() {
		threads[call.Thread] = true
	}
	return len(threads)
}

// Word returns the origin as SQL spells it: merge, extend… It is empty if there is none.
func (o Origin) Word() string {
	if o == Origin_ORIGIN_UNSPECIFIED {
		return ""
	}
	return strings.ToLower(strings.TrimPrefix(o.String(), "ORIGIN_"))
}

// Word returns the kind as SQL spells it: reread, stale_pointer…
func (k GapKind) Word() string { return strings.ToLower(strings.TrimPrefix(k.String(), "GAP_KIND_")) }

// HoldsAt reports whether one of some holds is at a site, which has room for only one.
func HoldsAt(holds []*Hold, pc uint32) bool {
	return slices.ContainsFunc(holds, func(h *Hold) bool { return h.Pc == pc })
}

// IsPark reports whether a hold waits for whole calls.
func (h *Hold) IsPark() bool { return h.Mode == HoldMode_HOLD_MODE_PARK }

// Parks returns those of the schedule's holds.
func (s *Schedule) Parks() []*Hold {
	return slices.DeleteFunc(slices.Clone(s.GetHolds()), func(h *Hold) bool { return !h.IsPark() })
}

// The guest has room for so many holds in a run, and so many of those may be parks.
const (
	MaxHolds = 16
	MaxParks = 4
)

// HasRoom reports whether the guest could take one more hold of any mode.
func (s *Schedule) HasRoom() bool { return len(s.GetHolds()) < MaxHolds && len(s.Parks()) < MaxParks }

// TracedFrom returns the index of the first call whose accesses are traced.
func (s *Schedule) TracedFrom() uint32 {
	if !s.GetSkipsHead() {
		return 0
	}
	parks := s.Parks()
	if len(parks) == 0 {
		return s.Head
	}
	return slices.MinFunc(parks, func(a, b *Hold) int { return cmp.Compare(a.Call, b.Call) }).Call
}

// AllActions returns the steps of a call, of which a plain system call has one.
func (in *Instruction) AllActions() []*Action {
	if len(in.Actions) > 0 {
		return in.Actions
	}
	return []*Action{{Syscall: in.Syscall, Operands: in.Operands}}
}

// Opens reports whether a call returns a descriptor or a mapping. The programs of
// the first release do not say, and have only these three calls that do.
func (c *Call) Opens() bool {
	return c.ReturnsHandle || c.Name == "open" || c.Name == "opendir" || c.Name == "dup"
}

// NextWindow returns the schedule under which a workload goes on.
func (s *Schedule) NextWindow() *Schedule {
	next := proto.CloneOf(cmp.Or(s, &Schedule{}))
	next.Window++
	return next
}

// Unheld returns a copy that has no holds, and traces the same calls. Tracing takes
// guest time, so a run with a traced head would differ in more than its holds.
func (s *Schedule) Unheld() *Schedule {
	unheld := proto.CloneOf(s)
	unheld.Holds, unheld.Head = nil, s.TracedFrom()
	return unheld
}
