package race

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/detect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// DeservesTrials reports whether a confirmed race is shown, and its value may do
// more than be counted or copied out.
func DeservesTrials(race *messages.Race) bool {
	return race.HiddenBy == "" && finding.Rank(race.Evidence) <= finding.Rank(nil)
}

// Trials returns the two runs that repeat a collision up to the moment at which
// the sides meet, and then let one or the other go first.
func Trials(race *messages.Race) (requests []*messages.RunRequested) {
	i := slices.IndexFunc(race.Schedule.GetHolds(), func(h *messages.Hold) bool { return h.Pc == race.First.Pc })
	if i < 0 {
		return nil // it was held only as the partner in another trial
	}
	modes := []messages.HoldMode{messages.HoldMode_HOLD_MODE_PARTNER_FIRST, messages.HoldMode_HOLD_MODE_HELD_FIRST}
	for _, mode := range modes {
		schedule := proto.CloneOf(race.Schedule)
		schedule.Holds[i].Partner = race.Second.Pc
		schedule.Holds[i].Mode = mode
		schedule.Coda, schedule.Deadline = 0, 0
		trial := &messages.Trial{Race: race.Id, CollisionRunId: race.RunId, Hold: schedule.Holds[i]}
		requests = append(requests, &messages.RunRequested{
			Goal: messages.Goal_GOAL_TRIAL, Program: race.Program, Schedule: schedule, Trial: trial,
		})
	}
	return requests
}

// Collides reports whether, in a run, the two sites of a hold collided
// in the order that it asks for.
func Collides(run *index.Run, hold *messages.Hold) bool {
	first, last := trace.PC(hold.Partner), trace.PC(hold.Pc)
	if hold.Mode == messages.HoldMode_HOLD_MODE_HELD_FIRST {
		first, last = last, first
	}
	return slices.ContainsFunc(conflict.Of(run).Collisions(), func(p detect.Pair) bool {
		return run.Trace[p.Second].PC == first && run.Trace[p.First].PC == last
	})
}

// WithTrials returns a confirmed race with its trials, and the evidence that they add. Only what
// one order brings and the other does not is evidence: the rest the program would do without the race.
func WithTrials(race *messages.Race, trials []*messages.Trial) *messages.Race {
	// A stored race may blame its collision for whatever ended the same run.
	isFailure := func(e *messages.Evidence) bool { return e.Kind == finding.KernelFailure }
	if len(trials) == 0 && !slices.ContainsFunc(race.Evidence, isFailure) {
		return race
	}
	race = proto.CloneOf(race)
	race.Trials = trials
	race.Evidence = slices.DeleteFunc(race.Evidence, isFailure)
	if len(trials) == 2 {
		addHarm(race, trials[0], trials[1])
		addHarm(race, trials[1], trials[0])
		addResults(race, trials[0], trials[1])
	}
	return race
}

// addHarm adds the harm that followed one forced order, if the other trial was free of it.
func addHarm(race *messages.Race, trial, other *messages.Trial) {
	if !trial.Collided {
		return
	}
	with := "only with " + trial.FirstSide() + " first, "
	if trial.Failure != "" && other.Failure == "" && mayCause(race, trial.Failure) {
		addEvidence(race, finding.KernelFailure, with+"the run ended in: "+trial.Failure)
	}
	status, _, _ := strings.Cut(trial.Fsck.GetComplaint(), "\n")
	if status != "" && other.Fsck.IsClean() {
		addEvidence(race, finding.DamagedImage, with+"fsck found the image damaged ("+status+")")
	}
}

// mayCause ties a hang to a race only if a task sleeps in a side's own function.
// Forcing an order shifts the whole schedule, and with it any deadlock that the program has.
func mayCause(race *messages.Race, failure string) bool {
	waiters, isHang := oops.Waiters(failure)
	return !isHang || slices.ContainsFunc(waiters, race.First.IsIn) || slices.ContainsFunc(waiters, race.Second.IsIn)
}

func addResults(race *messages.Race, a, b *messages.Trial) {
	// After a failure, calls differ only in that they never returned.
	if !a.Collided || !b.Collided || a.Failure != "" || b.Failure != "" || len(a.Results) != len(b.Results) {
		return
	}
	for call := range a.Results {
		if differ(race, call, a.Results[call], b.Results[call]) {
			const text = "call %d of the program returned %d with %s first, and %d with %s first"
			addEvidence(race, finding.OrderMatters,
				fmt.Sprintf(text, call+1, a.Results[call], a.FirstSide(), b.Results[call], b.FirstSide()))
			return
		}
	}
}

// differ compares the results of a call that one of the sides is in. Those of other
// calls change with any shift of the schedule, and a descriptor's number is of no account.
func differ(race *messages.Race, call int, a, b int64) bool {
	within := func(side *messages.Side) bool { return side.Context.Call != nil && int(*side.Context.Call) == call }
	opens := call < len(race.Program.Calls) && race.Program.Calls[call].Opens()
	return a != b && (within(race.First) || within(race.Second)) && (!opens || a < 0 || b < 0)
}
