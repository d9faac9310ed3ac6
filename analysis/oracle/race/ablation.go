package race

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// An Ablation is the predictor with a part of its knowledge left out.
type Ablation struct {
	Without string
	parts   detect.Parts
}

// Ablations starts with the whole predictor, and ends with one that knows nothing.
func Ablations() []Ablation {
	list := []Ablation{
		{"nothing", 0}, {"locksets", detect.Locksets}, {"per-CPU data", detect.PerCPU},
		{"reuse of memory", detect.Reuse}, {"publication by pointer", detect.Publication},
	}
	for family := trace.Task; family <= trace.Program; family++ {
		if family != trace.Interrupt { // nothing comes before an interrupt
			list = append(list, Ablation{"ordering: " + family.String(), detect.Ordering(family)})
		}
	}
	return append(list, Ablation{"all ordering", detect.AllOrdering()}, Ablation{"everything", ^detect.Parts(0)})
}

// Predict returns the races that an ablated predictor finds, hidden ones too. They are named, but not described.
func (a Ablation) Predict(indexed *index.Run) (races []*messages.Race) {
	run := conflict.Of(indexed)
	for _, pair := range run.Predict(a.parts) {
		races = append(races, identify(run, run.Conflict(pair)).Race)
	}
	return races
}

// orderingOf says why two accesses came one after the other: by which part of its
// knowledge the predictor would have to lack, to take them for a race.
func orderingOf(run *conflict.Run, m conflict.Meeting) string {
	isMeeting := func(p detect.Pair) bool { return run.Trace[p.First].PC == m.A.PC && run.Trace[p.Second].PC == m.B.PC }
	for _, a := range Ablations() {
		family, isFamily := strings.CutPrefix(a.Without, "ordering: ")
		if (isFamily || a.parts == detect.Publication) && slices.ContainsFunc(run.Predict(a.parts), isMeeting) {
			return "one access came after the other, by an ordering of the kind \"" + family + "\""
		}
	}
	return "one access came after the other, by several orderings at once"
}
