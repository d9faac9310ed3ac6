// Package merger is the actor that judges runs by the coverage that they add, and the one writer of that coverage.
package merger

import (
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
)

// A Merger is a fold over the merger's journal, and the rule for what goes into it.
// It has no clock and does no I/O. Its zero value is empty.
type Merger struct {
	coverage.Set
	// What each fruitful run added, so that it gets the same judgement if it
	// is delivered again, when its coverage is no longer new.
	added map[uint64]growth
}

type growth struct{ branches, aliases, orders uint32 }

func growthOf(c *messages.Coverage) growth {
	return growth{uint32(len(c.Branches)), uint32(len(c.Aliases)), uint32(len(c.Orders))}
}

// Decide returns what a run adds to the coverage.
func (m *Merger) Decide(analysed *messages.RunAnalysed) []*messages.Event {
	run, fresh := analysed.Run.Request.RunId, m.Lacks(analysed.Coverage)
	if _, judged := m.added[run]; judged || growthOf(fresh) == (growth{}) {
		return nil
	}
	grew := &messages.CoverageGrew{RunId: run, Coverage: fresh}
	return []*messages.Event{{Change: &messages.Event_CoverageGrew{CoverageGrew: grew}}}
}

// Apply records what did happen.
func (m *Merger) Apply(event *messages.Event) {
	grew := event.GetCoverageGrew()
	if grew == nil {
		return
	}
	if m.added == nil {
		m.added = map[uint64]growth{}
	}
	m.Add(grew.Coverage)
	m.added[grew.RunId] = growthOf(grew.Coverage)
}

// Judge answers a run, once Decide's events are applied.
func (m *Merger) Judge(analysed *messages.RunAnalysed) *messages.RunJudged {
	run := analysed.Run
	added := m.added[run.Request.RunId]
	return &messages.RunJudged{
		Request: run.Request, Outcome: run.Outcome, Results: analysed.Results, Records: run.Records,
		Reruns:      run.Inspected.GetReruns(),
		NewBranches: added.branches, NewAliases: added.aliases, NewOrders: added.orders,
		Leads: analysed.Leads, Sighting: analysed.Sighting, Window: run.Window, Chances: analysed.Chances,
	}
}
