package analysis

import (
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/internal/detect"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// DeservesTrials reports whether a confirmed race is shown, and its value may do
// more than be counted or copied out.
func DeservesTrials(race *messages.Race) bool {
	return race.HiddenBy == "" && scene.Rank(race.Evidence) <= scene.Rank(nil)
}

// Trials returns the two runs that repeat a collision up to the moment at which
// the sides meet, and then let one or the other go first.
func Trials(race *messages.Race) (requests []*messages.RunRequested) {
	i := slices.IndexFunc(race.Schedule.GetHolds(), func(h *messages.Hold) bool { return h.Pc == race.First.Pc })
	if i < 0 {
		return nil // it was held only as the partner in another trial
	}
	for _, mode := range []messages.HoldMode{messages.HoldMode_HOLD_MODE_PARTNER_FIRST, messages.HoldMode_HOLD_MODE_HELD_FIRST} {
		schedule := proto.CloneOf(race.Schedule)
		schedule.Holds[i].Partner, schedule.Holds[i].Mode = race.Second.Pc, mode
		schedule.Coda, schedule.Deadline = 0, 0
		trial := &messages.Trial{Race: race.Id, CollisionRunId: race.RunId, Hold: schedule.Holds[i]}
		requests = append(requests, &messages.RunRequested{Program: race.Program, Schedule: schedule, Trial: trial})
	}
	return requests
}

// Collides reports whether, in a valid trace, the two sites of a hold collided
// in the order that it asks for.
func Collides(t trace.Trace, hold *messages.Hold) bool {
	first, last := trace.PC(hold.Partner), trace.PC(hold.Pc)
	if hold.Mode == messages.HoldMode_HOLD_MODE_HELD_FIRST {
		first, last = last, first
	}
	return slices.ContainsFunc(detect.Collisions(t, lockset.Of(t)), func(p detect.Pair) bool { return t[p.Second].PC == first && t[p.First].PC == last })
}

// WithTrials returns a confirmed race with its trials, and the evidence that they add.
func WithTrials(race *messages.Race, trials []*messages.Trial) *messages.Race {
	if len(trials) == 0 {
		return race
	}
	race = proto.CloneOf(race)
	race.Trials = trials
	forced := slices.DeleteFunc(slices.Clone(trials), func(t *messages.Trial) bool { return !t.Collided })
	for _, trial := range forced {
		if trial.Failure != "" {
			addEvidence(race, scene.KernelFailure, fmt.Sprintf("with %s first, the run ended in: %s", trial.FirstSide(), trial.Failure))
		}
		if complaint, _, _ := strings.Cut(trial.Fsck.GetComplaint(), "\n"); complaint != "" {
			addEvidence(race, scene.DamagedImage, fmt.Sprintf("with %s first, fsck found the image damaged (%s)", trial.FirstSide(), complaint))
		}
	}
	if len(forced) == 2 && len(forced[0].Results) == len(forced[1].Results) {
		a, b := forced[0], forced[1]
		for call := range a.Results {
			if differ(race, call, a.Results[call], b.Results[call]) {
				addEvidence(race, scene.OrderMatters, fmt.Sprintf("call %d of the program returned %d with %s first, and %d with %s first",
					call+1, a.Results[call], a.FirstSide(), b.Results[call], b.FirstSide()))
				break
			}
		}
	}
	return race
}

// differ compares the results of a call that one of the sides is in. Those of other
// calls change with any shift of the schedule, and a descriptor's number is of no account.
func differ(race *messages.Race, call int, a, b int64) bool {
	within := func(side *messages.Side) bool { return side.Context.Call != nil && int(*side.Context.Call) == call }
	opens := call < len(race.Program.Calls) && race.Program.Calls[call].Opens()
	return a != b && (within(race.First) || within(race.Second)) && (!opens || a < 0 || b < 0)
}
