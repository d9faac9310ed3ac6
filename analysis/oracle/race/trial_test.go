package race_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

var heldFirst = &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_HELD_FIRST}

func TestTrialsAddEvidence(t *testing.T) {
	found := fixture.RaceOn("inode.i_size", "w", "r")
	found.Program = &messages.Program{Calls: []*messages.Call{{Name: "unlink"}, {Name: "read"}}}
	found.Second.Context.Call = new(uint32(1))
	for want, other := range map[string]*messages.Trial{
		"":               {Collided: true, Results: []int64{-2, 10}, Fsck: &messages.Fsck{}},
		"order-matters":  {Collided: true, Results: []int64{0, 4}},
		"damaged-image":  {Collided: true, Results: []int64{0, 10}, Fsck: &messages.Fsck{Complaint: "exit status 4"}},
		"kernel-failure": {Collided: true, Results: []int64{0, 10}, Failure: "WARNING"},
	} {
		harmless := &messages.Trial{Collided: true, Results: []int64{0, 10}, Hold: heldFirst, Fsck: &messages.Fsck{}}
		trials := []*messages.Trial{harmless, other}
		if got := evidenceAfter(found, trials); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
		other.Collided = false
		if evidenceAfter(found, trials) != "" {
			t.Errorf("%s is evidence even if the order was not forced", want)
		}
	}
}

func TestOnlyHarmThatOneOrderBringsIsEvidence(t *testing.T) {
	type trial = messages.Trial
	clean, damaged := &messages.Fsck{}, &messages.Fsck{Complaint: "e2fsck: exit status 4"}
	unjudged := &messages.Fsck{Inconclusive: "e2fsck: signal: killed"}
	for name, c := range map[string]struct {
		a, b *trial
		want string
	}{
		"damage in one":             {&trial{Fsck: damaged}, &trial{Fsck: clean}, "damaged-image"},
		"damage in both":            {&trial{Fsck: damaged}, &trial{Fsck: damaged}, ""},
		"damage, and no verdict":    {&trial{Fsck: damaged}, &trial{Fsck: unjudged}, ""},
		"no verdict":                {&trial{Fsck: unjudged}, &trial{Fsck: clean}, ""},
		"a warning in one":          {&trial{Failure: "WARNING"}, &trial{}, "kernel-failure"},
		"a warning in both":         {&trial{Failure: "WARNING"}, &trial{Failure: "WARNING"}, ""},
		"a hang in a side":          {&trial{Failure: "hang in other / reader"}, &trial{}, "kernel-failure"},
		"a hang in a side's caller": {&trial{Failure: "hang in other / vfs_caller"}, &trial{}, ""},
		"a spin":                    {&trial{Failure: "hang"}, &trial{}, ""},
	} {
		c.a.Collided, c.b.Collided = true, true
		c.b.Hold = heldFirst
		found := fixture.RaceOn("inode.i_size", "writer", "reader")
		if got := evidenceAfter(found, []*trial{c.a, c.b}); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if got := evidenceAfter(found, []*trial{c.a}); got != "" {
			t.Errorf("%s: got %q before the other order was tried", name, got)
		}
	}
}

func TestAStoredRaceIsNotBlamedForHowItsRunEnded(t *testing.T) {
	found := fixture.RaceOn("inode.i_size", "w", "r")
	found.Evidence = []*messages.Evidence{{Kind: "kernel-failure"}, {Kind: "needs-marking"}}
	if got := evidenceAfter(found, nil); got != "needs-marking" || len(found.Evidence) != 2 {
		t.Errorf("got %q, and the stored race has %v", got, found.Evidence)
	}
}

func evidenceAfter(found *messages.Race, trials []*messages.Trial) string {
	return finding.Telling(race.WithTrials(found, trials).Evidence)
}
