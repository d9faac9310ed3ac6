package verdict

import (
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

// Harm that came by chance has a wide window, and so many of its program's gaps lie in that.
const maxGapsTried = 120

// needsLuck reports whether some harm came with no turns, and mostly stays away under other delays.
// No other kernel could then be cleared of it.
func needsLuck(m *messages.Minimised) bool {
	found := m.Smallest()
	return found.Harmful() && !found.Schedule.GetInTurn() && len(found.Program.GetCalls()) > 1 && 2*m.Hits < m.Runs
}

// park forces the orders of a program as `fsrace run` does, and returns the finding under the first that shows it.
func (p *pursuit) park(program *messages.Program) *messages.Finding {
	reordering := evolve.NewReordering(program)
	for run := uint64(0); run < maxGapsTried && !reordering.Done(); run++ {
		request := reordering.Next(run)
		sighting := p.ask(proto.CloneOf(request))
		if sighting == nil || sighting.Recurrence() != nil {
			return sighting.Recurrence()
		}
		request.RunId = run
		reordering.Learn(&messages.RunJudged{Request: request, Leads: &messages.Leads{Gaps: sighting.Gaps}})
	}
	return nil
}
