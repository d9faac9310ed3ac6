package analysis_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

var heldFirst = &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_HELD_FIRST}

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
		c.a.Collided, c.b.Collided, c.b.Hold = true, true, heldFirst
		race := raceOn("inode.i_size", "writer", "reader")
		if got := analysis.Evidence(analysis.WithTrials(race, []*trial{c.a, c.b})); got != c.want {
			t.Errorf("%s: got %q, want %q", name, got, c.want)
		}
		if got := analysis.Evidence(analysis.WithTrials(race, []*trial{c.a})); got != "" {
			t.Errorf("%s: got %q before the other order was tried", name, got)
		}
	}
}

func TestAStoredRaceIsNotBlamedForHowItsRunEnded(t *testing.T) {
	race := raceOn("inode.i_size", "w", "r")
	race.Evidence = []*messages.Evidence{{Kind: "kernel-failure"}, {Kind: "needs-marking"}}
	if got := analysis.Evidence(analysis.WithTrials(race, nil)); got != "needs-marking" || len(race.Evidence) != 2 {
		t.Errorf("got %q, and the stored race has %v", got, race.Evidence)
	}
}

func TestTheReportQuotesFsck(t *testing.T) {
	said := &messages.Fsck{Inconclusive: "btrfs: exit status 1\nunsupported option features (10000)"}
	race := analysis.WithTrials(raceOn("inode.i_size", "w", "r"), []*messages.Trial{
		{Collided: true, Fsck: said}, {Collided: true, Fsck: said, Hold: heldFirst},
	})
	var text strings.Builder
	triage := &messages.Triage{Verdict: "bug", Note: "one\ntwo"}
	err := analysis.Report{Race: analysis.Race{Race: race, Campaign: &messages.Campaign{}, Triage: triage}}.Write(&text)
	for _, want := range []string{
		"What fsck said in both orders:\n  btrfs: exit status 1\n  unsupported option features (10000)\n",
		"triaged as bug: one\ntwo\n",
	} {
		if err != nil || strings.Count(text.String(), want) != 1 {
			t.Errorf("%q is not once (%v) in:\n%s", want, err, text.String())
		}
	}
}
