package finding_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/messages"
)

func TestAStoredVerdictOnAFindingThatSparesNothingCoversAll(t *testing.T) {
	race := fixture.RaceOn("inode.i_size", "w", "r")
	sorter := finding.Sorter{Triages: []*messages.Triage{
		{Id: race.Id, Verdict: "bug", Writers: []string{"w"}},
		{Id: race.Finding, Verdict: "benign", Writers: []string{"w"}},
	}}
	if got := sorter.Sort(race.AsFinding(), nil); got.HiddenBy != "triage" {
		t.Errorf("the verdict is %v", got.Triage)
	}
}

func TestANoteIsCountedAsABrowsersBoxCountsIt(t *testing.T) {
	for unit, size := range map[string]int{"x": 1, "€": 1, "😀": 2, "x\r\nxx": 4} {
		longest := strings.Repeat(unit, finding.MaxNote/size)
		if finding.CheckVerdict("bug", longest) != nil || finding.CheckVerdict("bug", longest+"x") == nil {
			t.Errorf("%q does not count as %d", unit, size)
		}
	}
}

func TestANewWriterReopensAFinding(t *testing.T) {
	seen := fixture.RaceOn("inode.i_size", "old_writer", "old_reader")
	entries := []finding.Entry{{Finding: seen.AsFinding()}}
	sorter := finding.Sorter{Triages: []*messages.Triage{finding.Triage(seen.Finding, "benign", "", entries)}}
	for _, c := range []struct {
		race           *messages.Race
		shown, reopens bool
	}{
		{seen, false, false},
		{fixture.RaceOn("inode.i_size", "old_writer", "new_reader"), false, false},
		{fixture.RaceOn("inode.i_size", "new_writer", "old_reader"), true, true},
		{fixture.RaceOn("inode.i_mode", "old_writer", "other_reader"), true, false},
	} {
		got := sorter.Sort(c.race.AsFinding(), nil)
		if got.Shown() != c.shown || (got.Reopens != nil) != c.reopens || c.race.HiddenBy != "" {
			t.Errorf("%s: shown %v, reopens %v", c.race.Id, got.Shown(), got.Reopens)
		}
	}
	sorter.Triages = append(sorter.Triages, finding.Triage(seen.Id, "bug", "", entries))
	if got := sorter.Sort(seen.AsFinding(), nil); !got.Shown() || got.Triage.Verdict != "bug" {
		t.Errorf("a later verdict does not count: %v", got.Triage)
	}
}

func TestACrashCanBeTriagedAndTheVerdictTakenBack(t *testing.T) {
	crash, other := fixture.Crash("hang"), fixture.Crash("BUG")
	var sorter finding.Sorter
	for _, c := range []struct{ verdict, kept, hiddenBy string }{
		{"bug", "bug", ""}, {finding.Benign, finding.Benign, "triage"}, {finding.NoVerdict, "", ""},
	} {
		triage := finding.Triage(crash.Id, c.verdict, "", []finding.Entry{{Finding: crash}})
		sorter.Triages = append(sorter.Triages, triage)
		got := sorter.Sort(crash, nil)
		if got.Triage.GetVerdict() != c.kept || got.HiddenBy != c.hiddenBy || got.Reopens != nil {
			t.Errorf("after %s: %+v", c.verdict, got)
		}
		if sorter.Sort(other, nil).Triage != nil || crash.HiddenBy != "" {
			t.Errorf("%s has touched another crash, or the stored one", c.verdict)
		}
	}
}
