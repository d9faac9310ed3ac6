// Package analysis asks every oracle about a run, and each about its own findings. The packages
// below it index a trace, know the kinds of bug, and rank, judge and report what is found.
package analysis

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/oracle/breach"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/analysis/oracle/deadlock"
	"github.com/fsrace/fsrace/analysis/oracle/freed"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

// oracles has one line for each kind of bug.
var oracles = []oracle.Oracle{
	crash.Oracle{},
	freed.Oracle{},
	deadlock.Oracle{},
	breach.Oracle{Of: messages.KindDataLoss},
	breach.Oracle{Of: messages.KindDamagedImage},
	breach.Oracle{Of: messages.KindWrongResult},
	race.Oracle{},
}

func oracleOf(kind string) oracle.Oracle {
	for _, o := range oracles {
		if o.Kind() == kind {
			return o
		}
	}
	return nil
}

// Knows reports whether there is an oracle for a kind. The other functions of this package take no other kind.
func Knows(kind string) bool { return oracleOf(kind) != nil }

// Check returns the wanted findings of a run: those that happened, and those that it predicts.
func Check(run *index.Run, wanted oracle.Filter) (findings []*messages.Finding) {
	for _, o := range oracles {
		findings = slices.Concat(findings, o.Witness(run, wanted), o.Predict(run, wanted))
	}
	for _, f := range findings {
		addForced(run, f)
	}
	return findings
}

// addForced tells the report of harm that has happened what the run did to bring it about.
func addForced(run *index.Run, f *messages.Finding) {
	if f.Harmful() && f.Confirmed {
		addParks(run, f)
		addFault(run, f)
	}
}

// Plan returns the schedules to try for a candidate, the most promising first.
func Plan(candidate *messages.Finding) []*messages.Schedule {
	return oracleOf(candidate.Kind).Plan(candidate)
}

// PlanTogether returns the first schedule for the first of some candidates of one run
// and one kind. It also returns those that the schedule aims at, which may be more.
func PlanTogether(candidates []*messages.Finding) (*messages.Schedule, []*messages.Finding) {
	if batcher, can := oracleOf(candidates[0].Kind).(oracle.Batcher); can {
		return batcher.PlanTogether(candidates)
	}
	return Plan(candidates[0])[0], candidates[:1]
}
