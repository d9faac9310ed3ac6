package scheduler_test

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

func TestOneProgramIsExploredConfirmedAndTried(t *testing.T) {
	w := newWorld(t, 2, oneProgram(5))
	w.finish(t, 1)
	aimed := 0
	for _, request := range w.requests {
		if holdsAt(request, 20) && request.Goal == messages.Goal_GOAL_CONFIRM {
			aimed++
		}
	}
	goals, tries := w.goals(), len(analysis.Plan(actortest.Race("false", 20, false).AsFinding()))
	if goals[messages.Goal_GOAL_EXPLORE] != 5 || goals[messages.Goal_GOAL_TRIAL] != 2 || aimed != tries {
		t.Errorf("the runs are %v, and %d aimed at the false race", goals, aimed)
	}
	if !w.ledger.Happened("true") || w.ledger.Happened("false") {
		t.Errorf("the races are %v", w.ledger.Findings())
	}
}

func TestOneProgramStartsUnderItsOwnSchedule(t *testing.T) {
	settings := oneProgram(2)
	settings.First = &messages.Schedule{MeanGap: 12345}
	requests := newWorld(t, 5, settings).plan()
	if len(requests) != 2 || requests[0].Schedule != settings.First || requests[1].Schedule == settings.First {
		t.Errorf("got %v", requests)
	}
}

func TestEachRequestHasItsGoal(t *testing.T) {
	w := newWorld(t, 4, scheduler.Settings{})
	w.steps(t, 30, 1)
	for _, request := range w.requests {
		want := messages.Goal_GOAL_CONFIRM
		switch {
		case request.Quarry != nil:
			want = messages.Goal_GOAL_MINIMISE
		case request.Trial != nil:
			want = messages.Goal_GOAL_TRIAL
		case request.Origin != messages.Origin_ORIGIN_UNSPECIFIED:
			want = messages.Goal_GOAL_EXPLORE
		}
		if request.Goal != want {
			t.Errorf("run %d has the goal %v, and should have %v", request.RunId, request.Goal, want)
		}
	}
	if len(w.goals()) != 4 {
		t.Errorf("the runs are %v", w.goals())
	}
}

func TestManyVMsGetNoMoreScoutsThanFew(t *testing.T) {
	scouts := func(window int) int {
		w := newWholeWorld(t, window, scheduler.Settings{})
		w.steps(t, 2, 1)
		w.plan() // these are never answered
		w.now = w.now.Add(time.Hour)
		w.plan()
		if len(w.requests) != 4*window {
			t.Errorf("%d runs have filled a window of %d four times", len(w.requests), window)
		}
		return w.goals()[messages.Goal_GOAL_SCOUT]
	}
	if some, many := scouts(600), scouts(1200); some != 4*48 || many != some {
		t.Errorf("there were %d and %d scouts", some, many)
	}
}

func TestMostRunsLookForHarm(t *testing.T) {
	w := newWholeWorld(t, 4, scheduler.Settings{})
	w.steps(t, 100, 1)
	goals := w.goals()
	scouts, intrusions := goals[messages.Goal_GOAL_SCOUT], goals[messages.Goal_GOAL_INTRUDE]
	if scouts+intrusions < len(w.requests)*3/4 || intrusions < 2*scouts || !w.ledger.Happened("true") {
		t.Errorf("the runs are %v, and found %v", goals, w.ledger.Findings())
	}
}

func TestOneProgramEndsOnceItsGapsAreTriedAndLeavesHiddenRaces(t *testing.T) {
	settings := oneProgram(1)
	settings.Campaign.Program = actortest.Program("1: sync()\n2: sync()")
	w := newWholeWorld(t, 2, settings)
	hidden := actortest.Race("hidden", 40, false)
	hidden.HiddenBy = "same-value"
	w.append(hidden.AsFinding().Event())
	w.finish(t, 1)
	isForHidden := func(request *messages.RunRequested) bool { return holdsAt(request, 40) }
	if w.goals()[messages.Goal_GOAL_INTRUDE] != 1 || slices.ContainsFunc(w.requests, isForHidden) {
		t.Errorf("the runs are %v", w.goals())
	}
}

func TestOneProgramTriesAHiddenPredictionOnce(t *testing.T) {
	tries := func(hiddenBy string, predictions int) (n int) {
		w := newWorld(t, 2, oneProgram(1))
		for run := range predictions {
			predicted := actortest.Race("stubborn", 40, false)
			predicted.HiddenBy, predicted.RunId = hiddenBy, uint64(1000+run)
			w.append(predicted.AsFinding().Event())
		}
		w.finish(t, 1)
		return len(slices.DeleteFunc(w.requests, func(r *messages.RunRequested) bool { return !holdsAt(r, 40) }))
	}
	for hiddenBy, times := range map[string]int{"": 2, "hand-over": 1} {
		if once, twice := tries(hiddenBy, 1), tries(hiddenBy, 2); once == 0 || twice != times*once {
			t.Errorf("hidden by %q, one prediction has %d tries, and two have %d", hiddenBy, once, twice)
		}
	}
}

func TestExploringGivesWayAsPredictionsPileUp(t *testing.T) {
	// The predictions stay in flight, so that their number stays as it is.
	for predictions, want := range map[int]int{4: 8, 20: 3, 40: 1} {
		w := newWorld(t, 12, scheduler.Settings{})
		for i := range predictions {
			predicted := actortest.Race(fmt.Sprint(i), uint32(10*i), false)
			predicted.RunId = uint64(i)
			w.append(predicted.AsFinding().Event())
		}
		w.plan()
		if got := w.goals()[messages.Goal_GOAL_EXPLORE]; got != want {
			t.Errorf("with %d predictions, %d of 12 runs explore, and %d should", predictions, got, want)
		}
	}
}

func (w *world) exploredWindows() (windows []uint32) {
	for _, request := range w.requests {
		if request.Purpose() == messages.Explore {
			windows = append(windows, request.Schedule.Window)
		}
	}
	return windows
}

func TestAWorkloadIsFollowedToItsEndOrItsLimit(t *testing.T) {
	for maxRecords, want := range map[uint64][]uint32{1 << 30: {0, 1, 2, 0, 1, 2}, 2 << 20: {0, 1}} {
		w := newWorld(t, 3, workload(maxRecords))
		w.finish(t, 2)
		if got := w.exploredWindows(); !slices.Equal(got, want) || !w.ledger.Happened("true") {
			t.Errorf("up to %d records, it explored the windows %v, and found %v", maxRecords, got, w.ledger.Findings())
		}
	}
}

func TestOnlyItsOwnWindowThatIsSetAsideEndsAWorkload(t *testing.T) {
	w := newWorld(t, 3, workload(0))
	w.setAside(0)
	requests := w.plan()
	if len(requests) != 1 || !w.scheduler.ExploresWindow(requests[0].RunId) {
		t.Fatalf("it asks for %v", requests)
	}
	w.setAside(requests[0].RunId)
	if !w.scheduler.Done() || w.scheduler.Progress().SetAside != 2 {
		t.Errorf("it goes on, with %+v", w.scheduler.Progress())
	}
}

func TestAConfirmationThatAlwaysFailsIsGivenUp(t *testing.T) {
	w := newWorld(t, 2, oneProgram(0))
	predicted := actortest.Race("r", 10, false).AsFinding()
	w.append(predicted.Event(), predicted.Event())
	for range 20 {
		for _, request := range w.plan() {
			w.setAside(request.RunId)
		}
	}
	if !w.scheduler.Done() || len(w.requests) != len(analysis.Plan(predicted)) {
		t.Errorf("it was asked for %d times", len(w.requests))
	}
}

func TestWhatASiblingHasConfirmedIsNotConfirmedAgain(t *testing.T) {
	w := newWorld(t, 2, oneProgram(0))
	w.scheduler.Siblings.Apply(actortest.Race("r", 10, true).AsFinding().Event())
	w.append(actortest.Race("r", 10, false).AsFinding().Event())
	if requests := w.plan(); len(requests) > 0 {
		t.Errorf("it asks for %v", requests)
	}
}

func TestAKindWithNoOracleGetsNoRuns(t *testing.T) {
	w := newWorld(t, 2, oneProgram(0))
	predicted := actortest.Leak("predicted")
	predicted.Confirmed = false
	w.append(actortest.Leak("confirmed").Event(), predicted.Event())
	if requests := w.plan(); len(requests) > 0 || !w.scheduler.Done() {
		t.Errorf("it asks for %v", requests)
	}
}

func TestRepeatedDeliveriesAddNothing(t *testing.T) {
	once, thrice := newWorld(t, 3, scheduler.Settings{}), newWorld(t, 3, scheduler.Settings{})
	once.steps(t, 100, 1)
	thrice.steps(t, 100, 3)
	if len(once.journal) < 50 || !equal(once.journal, thrice.journal) {
		t.Errorf("the journal has %d events, and %d with repeats", len(once.journal), len(thrice.journal))
	}
}

func TestAStubbornPredictionRidesOnExploringRuns(t *testing.T) {
	w := newWorld(t, 2, scheduler.Settings{})
	w.steps(t, 40, 1)
	carried := map[uint32]int{}
	for _, request := range w.requests {
		for _, hold := range request.Schedule.Holds {
			if request.Purpose() == messages.Explore {
				carried[hold.Pc]++
			}
		}
	}
	const reader = 21 // of the race that never collides
	if len(carried) != 1 || carried[reader] < 5 {
		t.Errorf("the holds of exploring runs: %v", carried)
	}
}
