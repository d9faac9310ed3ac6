// Package oracle is the seam between fsrace and the kinds of bug that it knows. A new kind is a
// package below this one that has an Oracle, and a line in the list of package analysis.
package oracle

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
)

// An Oracle knows one kind of bug. It has no state: index.PerKernel and index.PerRun keep what it works out.
type Oracle interface {
	// Kind is that of all its findings. Each also needs an Id that holds in every build, a Group and a Title.
	Kind() string

	// Predict returns candidates: what another order of the run's events might bring about.
	// They only steer, so a wrong one costs runs and never gives a false report.
	Predict(run *index.Run, wanted Filter) []*messages.Finding

	// Plan returns the schedules under which a candidate's program may show it: at least one, the best first.
	Plan(candidate *messages.Finding) []*messages.Schedule

	// Witness returns what did happen in a run, whatever that was planned for.
	Witness(run *index.Run, wanted Filter) []*messages.Finding

	// Describe returns what Seek needs to know a finding in any build, given the sites of its own.
	Describe(found *messages.Finding, sites *messages.SiteTable) *messages.Quarry

	// Seek says whether a known finding happened again in a run, and if not, how near the run came.
	Seek(run *index.Run, quarry *messages.Quarry) *messages.Sighting
}

// A Filter reports whether a finding is news. It needs only the finding's identity, its
// evidence and its run, so an oracle can ask before it takes the time to describe one.
type Filter func(*messages.Finding) bool

// Everything wants every finding.
func Everything(*messages.Finding) bool { return true }

// A Batcher is an Oracle that can try several candidates of one run at once.
type Batcher interface {
	// PlanTogether takes the place of the first schedule of the first candidate. It also returns those that it aims at.
	PlanTogether(candidates []*messages.Finding) (*messages.Schedule, []*messages.Finding)
}

// WitnessOnly is for an Oracle to embed that predicts nothing, and finds only what other runs bring about.
type WitnessOnly struct{}

// Predict returns no candidate.
func (WitnessOnly) Predict(*index.Run, Filter) []*messages.Finding { return nil }

// Plan returns no schedule.
func (WitnessOnly) Plan(*messages.Finding) []*messages.Schedule { return nil }
