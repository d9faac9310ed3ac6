package analysis

import (
	"cmp"

	"github.com/fsrace/fsrace/analysis/gap"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/analysis/oracle/deadlock"
	"github.com/fsrace/fsrace/messages"
)

// Describe returns what Seek needs to know a finding in any build, given the sites of its own.
func Describe(found *messages.Finding, sites *messages.SiteTable) *messages.Quarry {
	quarry := oracleOf(found.Kind).Describe(found, sites)
	if found.Harmful() {
		quarry.Kind = found.Kind // which leads Seek back to the oracle
		quarry.FailedAllocation = FailedAllocation(found)
	}
	return quarry
}

// DescribeExactly is Describe for runs of the finding's own build, in which only its very sites count.
func DescribeExactly(found *messages.Finding, sites *messages.SiteTable) *messages.Quarry {
	quarry := Describe(found, sites)
	if race := found.Race; race != nil {
		for i, side := range []*messages.Side{race.First, race.Second} {
			quarry.Sides[i].Pc = side.Pc
			quarry.Sides[i].KnownLines = nil
		}
	}
	return quarry
}

// Seek says what a run showed of a known finding.
func Seek(run *index.Run, quarry *messages.Quarry) *messages.Sighting {
	sighting := oracleOf(quarry.FindingKind()).Seek(run, quarry)
	if kind := sighting.Finding.GetKind(); kind != messages.KindCrash && kind != messages.KindDeadlock {
		sighting.Failure = Failure(run)
	}
	if run.Outcome == messages.Outcome_OUTCOME_CORRUPT {
		sighting.Reached = nil // it is not known what the run did, so it must not count as one that was spared
	}
	if sighting.Finding != nil {
		addForced(run, sighting.Finding)
	} else if len(sighting.Reached) == 1 {
		isForced := len(run.Request.GetSchedule().Parks()) == 0 || len(run.Parks()) > 0
		sighting.Reached[0] = sighting.Reached[0] && isForced && failsTheSame(run, quarry)
	}
	sighting.Pcs, sighting.Nearby = locate(run, quarry.Places)
	if run.Request.GetGoal() == messages.Goal_GOAL_SCOUT && run.Outcome == messages.Outcome_OUTCOME_COMPLETE {
		sighting.Gaps = gap.Find(run, nil).Gaps
	}
	return sighting
}

// Failure returns the title of the way in which the kernel failed in a run, or "" if it did not.
func Failure(run *index.Run) string {
	title := cmp.Or(deadlock.Of(run), crash.Of(run)).GetTitle()
	if title == "" && run.Outcome.IsKernelFailure() {
		return oops.HangTitle(nil) // it is no finding, but it did cut the run short
	}
	return title
}
