package hunt_test

import (
	"math/rand/v2"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/messages"
)

// A kernel says how a run under a schedule ends.
type kernel func(*messages.Schedule) hunt.Ending

func always(ending hunt.Ending) kernel { return func(*messages.Schedule) hunt.Ending { return ending } }

// oneIn fails for one seed in n, and if held is set then only with a hold.
func oneIn(n uint64, held bool) kernel {
	return func(s *messages.Schedule) hunt.Ending {
		if s.Seed%n == 0 && (!held || len(s.Holds) > 0) {
			return hunt.FailedAlike
		}
		return hunt.Survived
	}
}

func TestACrashIsThePatchsOnlyIfTheBaseWouldHaveShownIt(t *testing.T) {
	const trials = 300
	survives := always(hunt.Survived)
	for name, c := range map[string]struct {
		patched, base kernel
		newLine       bool
		want          hunt.Blame
	}{
		"certain":              {always(hunt.FailedAlike), survives, false, hunt.NewCrash},
		"never the same twice": {always(hunt.FailedOtherwise), survives, false, hunt.NewCrash},
		"needs a hold":         {oneIn(3, true), survives, false, hunt.NewCrash},
		"rare, on a new line":  {survives, survives, true, hunt.NewCrash},
		"never seen again":     {survives, survives, false, hunt.Unclear},
		"base fails sooner":    {always(hunt.FailedAlike), always(hunt.FailedOtherwise), false, hunt.Unclear},
		"old and certain":      {always(hunt.FailedAlike), always(hunt.FailedAlike), true, hunt.Old},
		"old and needs a hold": {oneIn(10, true), oneIn(10, true), false, hunt.Old},
		"old and rare":         {oneIn(100, false), oneIn(100, false), false, hunt.Old},
	} {
		right := 0
		for seed := range uint64(trials) {
			blame, err := hunt.CrashSuspect{
				Schedule: &messages.Schedule{Seed: 1, Holds: []*messages.Hold{{Pc: 1}}}, NewLine: c.newLine,
				Patched: func(s *messages.Schedule) (hunt.Ending, error) { return c.patched(s), nil },
				Base:    func(s *messages.Schedule) (hunt.Ending, error) { return c.base(s), nil },
			}.Blame(rand.New(rand.NewPCG(seed, 0)))
			if err == nil && blame == c.want {
				right++
			}
		}
		if right < trials*98/100 {
			t.Errorf("%s: %d of %d are %s", name, right, trials, c.want)
		}
	}
}

func TestAFixUnderWhichTheKernelFailsIsNotCalledOne(t *testing.T) {
	locked := hunt.Judgement{Verdict: hunt.Fixed, FixedBy: []string{"locked"}}
	hung := locked.Given("hang")
	if locked.Given("").Verdict != hunt.Fixed || hung.Verdict != hunt.Inconclusive {
		t.Errorf("with a hang, the judgement is %+v", hung)
	}
	if blame := (hunt.Suspect{InBase: hung}).Blame(); blame != hunt.DroppedLock {
		t.Errorf("a race that a failing base locks is %s", blame)
	}
}
