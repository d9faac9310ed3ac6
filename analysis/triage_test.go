package analysis_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

func TestAStoredVerdictOnAFindingThatSparesNothingCoversAll(t *testing.T) {
	race := raceOn("inode.i_size", "w", "r")
	sorter := analysis.Sorter{Triages: []*messages.Triage{
		{Id: race.Id, Verdict: "bug", Writers: []string{"w"}},
		{Id: race.Finding, Verdict: "benign", Writers: []string{"w"}},
	}}
	if got := sorter.Sort(race, nil); got.HiddenBy != "triage" {
		t.Errorf("the verdict is %v", got.Triage)
	}
}

func TestANoteIsCountedAsABrowsersBoxCountsIt(t *testing.T) {
	for unit, size := range map[string]int{"x": 1, "€": 1, "😀": 2, "x\r\nxx": 4} {
		longest := strings.Repeat(unit, analysis.MaxNote/size)
		if analysis.CheckVerdict("bug", longest) != nil || analysis.CheckVerdict("bug", longest+"x") == nil {
			t.Errorf("%q does not count as %d", unit, size)
		}
	}
}
