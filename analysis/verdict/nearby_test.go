package verdict_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

// gapped has some accesses in put, and warns there under a hold at one of them, unless that is -1.
func gapped(harmful int, accesses ...string) guest {
	var lines []string
	for _, access := range accesses {
		lines = append(lines, "put: "+access)
	}
	return guest{fixture.Build(append(lines, "put: WARN_ON(n < 0);")...), func(r *messages.RunRequested) (int, []string) {
		transcript := []string{"a edge @1"}
		for line := range accesses {
			transcript = append(transcript, fmt.Sprint("a write n @", line+1))
		}
		if whenHeld(r, harmful+1) {
			return len(lines) + 1, transcript
		}
		return 0, transcript
	}}
}

func TestAFixThatRemovesTheHeldLineMustCloseItsGapToo(t *testing.T) {
	buggy := gapped(0, "n--;")
	file := verdict.FileOf(buggy.find(t), buggy.sites)
	var got []verdict.Verdict
	for _, fix := range []guest{gapped(1, "m = 0;", "n -= 1;"), gapped(-1, "m = 0;", "n -= 1;"), gapped(-1)} {
		got = append(got, verdict.Replay(fix.runner(t), file, verdict.ReplayOptions{Times: 1, Tries: 1}).Verdict)
	}
	if want := []verdict.Verdict{verdict.StillHappens, verdict.Fixed, verdict.Inconclusive}; !slices.Equal(got, want) {
		t.Errorf("the verdicts are %q, and should be %q", got, want)
	}
}
