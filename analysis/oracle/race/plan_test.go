package race_test

import (
	"math/rand/v2"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

var twoRaces = []string{"a write x", "a write y", "b read x", "b read y"}

func predict(t *testing.T, lines ...string) []*messages.Finding {
	candidates := race.Oracle{}.Predict(fixture.Plain(t, lines...), oracle.Everything)
	for _, candidate := range candidates {
		candidate.SetRun(&messages.RunRequested{Schedule: &messages.Schedule{Seed: 7}})
	}
	return candidates
}

func TestOnlyAPlansLastScheduleHasNewDelays(t *testing.T) {
	plan := race.Oracle{}.Plan(predict(t, "a write x", "b read x")[0])
	if len(plan) != 3 {
		t.Fatalf("got %v", plan)
	}
	for _, schedule := range plan[:2] {
		if hold := schedule.Holds[0]; schedule.Seed != 7 || hold.Pc != 1 || hold.Partner != 2 {
			t.Errorf("got %v", schedule)
		}
	}
	if last := plan[2]; last.Seed == 7 || len(last.Holds) != 2 {
		t.Errorf("the last is %v", last)
	}
}

func TestABlockedRaceIsPlannedThroughItsGate(t *testing.T) {
	blocked := predict(t, "a read y", "a lock m", "a write x", "a unlock m", "b lock m", "b unlock m", "b read x")
	schedule, _ := race.Oracle{}.PlanTogether(blocked)
	h := schedule.Holds
	if len(h) != 2 || h[0].Pc != 7 || h[1].Pc != 1 || h[1].Mode != messages.HoldMode_HOLD_MODE_GATE {
		t.Errorf("got %v", schedule)
	}
}

func TestOneRunTriesSeveralRaces(t *testing.T) {
	schedule, aimed := race.Oracle{}.PlanTogether(predict(t, twoRaces...))
	if len(aimed) != 2 || len(schedule.Holds) != 2 || schedule.Deadline == 0 {
		t.Errorf("%v aims at %d", schedule, len(aimed))
	}
}

func TestASweepHoldsForTheRacesThatAreOpen(t *testing.T) {
	closed := predict(t, twoRaces...)[0].Id
	var chances []race.WeightedChance
	for _, chance := range race.Chances(fixture.Plain(t, twoRaces...), func(id string) bool { return id != closed }) {
		chances = append(chances, race.WeightedChance{Chance: chance, Worth: 1})
	}
	sweep := race.PlanSweep(nil, chances)
	holds := sweep.Schedule(&messages.Schedule{}).Holds
	if len(holds) != 1 || holds[0].Pc != 2 || holds[0].Partner != 4 || sweep.Races()[0] == closed {
		t.Errorf("got %v for %v", holds, sweep.Races())
	}
}

func TestAReversalIsOfferedOnceForAKernel(t *testing.T) {
	run := fixture.Plain(t, "a read x", "b write x")
	random := rand.New(rand.NewPCG(0, 0))
	unknown := func(_, _ trace.PC) bool { return false }
	got := race.Reversals(run, random, unknown)
	if len(got) != 1 || got[0].First != 2 || got[0].Second != 1 || got[0].Holds[0].Pc != 1 {
		t.Errorf("got %v", got)
	}
	if again := race.Reversals(run.Index(nil, run.Trace), random, unknown); len(again) != 0 {
		t.Errorf("then %v", again)
	}
}
