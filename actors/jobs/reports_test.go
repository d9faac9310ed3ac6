package jobs

import (
	"fmt"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/coverage"
)

func TestTextWithNoReportSaysWhatToDo(t *testing.T) {
	for text, want := range map[string]string{
		"I think ext4_sync_file() races with ext4_evict_inode.": "--focus ext4_evict_inode,ext4_sync_file`",
		"BUG: soft lockup": "log holds no report of the kernel's: give",
	} {
		if _, err := readReports("log", strings.NewReader(text)); !strings.Contains(fmt.Sprint(err), want) {
			t.Errorf("%q gives %v", text, err)
		}
	}
}

func TestAReportThatDidNotHappenSaysWhatWasReached(t *testing.T) {
	tallies := []coverage.Tally{{Function: "a", Reached: 1, Orders: 3}, {Function: "b"}}
	if got := judgeHarmReport([]string{"a", "b"}, tallies); got.Verdict != verdict.NotReached || got.Reason != "no run came to b" {
		t.Errorf("got %v", got)
	}
	if got := judgeHarmReport([]string{"a"}, tallies); got.Verdict != verdict.Inconclusive {
		t.Errorf("got %v", got)
	}
}
