package analysis

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/detect"
	"github.com/fsrace/fsrace/analysis/internal/scene"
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

// Predict returns the races that an ablated predictor finds in a valid trace,
// hidden ones too. They are named and sorted, but not described.
func (c *Checker) Predict(t trace.Trace, a Ablation) (races []*messages.Race) {
	run := c.kernel.Run(t)
	for _, pair := range run.Predict(a.parts) {
		races = append(races, c.identify(run.Scene(pair)))
	}
	return races
}

// orderings says why accesses of one trace came one after the other: by which part
// of its knowledge the predictor would have to lack, to take them for a race.
type orderings struct {
	*scene.Run
	without map[detect.Parts][]detect.Pair
}

func (o *orderings) of(m scene.Meeting) string {
	if o.without == nil {
		o.without = map[detect.Parts][]detect.Pair{}
	}
	for _, a := range Ablations() {
		family, isFamily := strings.CutPrefix(a.Without, "ordering: ")
		if !isFamily && a.parts != detect.Publication {
			continue
		}
		if _, known := o.without[a.parts]; !known {
			o.without[a.parts] = o.Predict(a.parts)
		}
		if slices.ContainsFunc(o.without[a.parts], func(p detect.Pair) bool { return o.Trace[p.First].PC == m.A.PC && o.Trace[p.Second].PC == m.B.PC }) {
			return "one access came after the other, by an ordering of the kind \"" + family + "\""
		}
	}
	return "one access came after the other, by several orderings at once"
}
