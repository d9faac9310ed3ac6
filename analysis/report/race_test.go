package report_test

import (
	"io"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/analysis/report"
	"github.com/fsrace/fsrace/messages"
)

func TestTheRuleIsInferredFromCounts(t *testing.T) {
	race := fixture.RaceOn("inode.i_state", "w", "r")
	race.Second.Locks = []*messages.HeldLock{{Name: "inode.i_lock"}}
	at := &messages.Frame{Function: "other_writer", File: "fs/inode.c", Line: 9}
	r := reportOn(race.AsFinding())
	r.Triage = &messages.Triage{Verdict: "bug", Note: "\x1b[2J"}
	r.Stats = []*messages.SiteStat{
		{Pc: 1, Writes: true, Count: 400, Locks: []string{"inode.i_lock", "inode.i_rwsem"}, Source: at},
		{Pc: 1, Writes: true, Count: 12, Locks: []string{"inode.i_lock"}, Source: at},
		{Writes: true, Count: 3, Locks: []string{"inode.i_lock (shared)"}},
		{Pc: 2, Writes: true, Count: 1000, Initialising: true},
		{Count: 5, Locks: []string{"inode.i_lock (shared)"}},
	}
	fixture.Contains(t, strings.Join(strings.Fields(written(t, r)), " "), "triaged as bug: ?[2J",
		"written under inode.i_lock in 412 of 415 accesses, and read under it in 5 of 5. "+
			"A's write is one of the other 3. Other",
		"other_writer fs/inode.c:9 (412 writes, 412 locked)")
}

func TestTheReportQuotesFsck(t *testing.T) {
	said := &messages.Fsck{Inconclusive: "btrfs: exit status 1\nunsupported option features (10000)"}
	heldFirst := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_HELD_FIRST}
	race := fixture.RaceOn("inode.i_size", "w", "r")
	race.Trials = []*messages.Trial{{Collided: true, Fsck: said}, {Collided: true, Fsck: said, Hold: heldFirst}}
	r := reportOn(race.AsFinding())
	r.Triage = &messages.Triage{Verdict: "bug", Note: "one\ntwo"}
	text := written(t, r)
	for _, want := range []string{
		"What fsck said in both orders:\n  btrfs: exit status 1\n  unsupported option features (10000)\n",
		"triaged as bug: one\ntwo\n",
	} {
		if strings.Count(text, want) != 1 {
			t.Errorf("%q is not once in:\n%s", want, text)
		}
	}
}

func TestARaceInKCSANsLayoutIsReadBackAsOneReport(t *testing.T) {
	race := fixture.RaceOn("inode.i_size", "w", "r")
	race.First.Stack[0].Text = `pr_err("BUG: bad size");`
	var text strings.Builder
	if err := reportOn(race.AsFinding()).WriteKCSAN(&text, []string{"To: somebody"}); err != nil {
		t.Fatal(err)
	}
	reports := kcsan.Parse(strings.Split(text.String(), "\n"))
	if len(reports) != 1 || reports[0].Sides[0].String() != "the write in w" ||
		strings.Count(text.String(), "BUG:") != 1 {
		t.Errorf("got %v from:\n%s", reports, text.String())
	}
	if reportOn(fixture.Crash("hang")).WriteKCSAN(io.Discard, nil) == nil {
		t.Error("a crash is written as a race")
	}
}

func reportOn(found *messages.Finding) report.Report {
	return report.Report{Entry: finding.Entry{Finding: found, Campaign: &messages.Campaign{}}, Replay: "fsrace replay"}
}

func written(t *testing.T, r report.Report) string {
	var text strings.Builder
	if err := r.Write(&text); err != nil {
		t.Fatal(err)
	}
	return text.String()
}
