// Package explain describes the races of a run: who made each access, from
// where and under which locks, and how the two came to meet.
package explain

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/messages"
)

// A Case is a race that is to be described, and its two accesses.
type Case struct {
	conflict.Conflict
	Race *messages.Race
}

type explainer struct {
	*conflict.Run
	visits index.Visits
}

// Describe fills in some races of a run. It takes them together, since counting visits means going through the trace.
func Describe(run *conflict.Run, cases []Case) {
	var counted []int
	gated := make([][]int, len(cases))
	for i, c := range cases {
		if !c.Collided() {
			gated[i] = gates(run, c.Conflict)
		}
		counted = append(counted, c.First, c.Second)
		counted = append(counted, gated[i]...)
	}
	e := explainer{run, run.VisitsTo(counted)}
	for i, c := range cases {
		e.describe(c, gated[i])
	}
}

func (e explainer) describe(c Case, gates []int) {
	race := c.Race
	race.First, race.Second = e.side(c.A), e.side(c.B)
	race.Declaration = c.Field().Member.GetDeclaration()
	if c.Collided() {
		race.First.Causes, race.Second.Causes = e.causes(c.First), e.causes(c.Second)
		race.Allocation = e.allocation(c.Conflict)
		race.Steps = e.steps(c.Conflict)
		return
	}
	race.Blocked = blocked(e.Run, c.Conflict)
	for _, gate := range gates {
		pc := e.Trace[gate].PC
		race.Gates = append(race.Gates, &messages.Gate{
			Pc: uint32(pc), Visit: e.visits.Before(gate, pc), PartnerVisit: e.visits.Before(gate, c.B.PC),
		})
	}
}

func (e explainer) side(a conflict.Access) *messages.Side {
	side := e.Side(a.Seq)
	side.Visit = e.visits.Before(a.Seq, a.PC)
	return side
}
