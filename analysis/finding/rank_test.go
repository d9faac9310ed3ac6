package finding_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/messages"
)

func TestFindingsAreRankedByEvidence(t *testing.T) {
	var entries []finding.Entry
	for field, kinds := range map[string]string{
		"1": "lost-update copied-out", "2": "decides-store", "3": "needs-marking",
		"4": "", "5": "unmarked-read copied-out",
	} {
		race := fixture.RaceOn(field, "w", "r")
		for _, kind := range strings.Fields(kinds) {
			race.Evidence = append(race.Evidence, &messages.Evidence{Kind: kind})
		}
		predicted := &messages.Race{Finding: field}
		entries = append(entries,
			finding.Entry{Finding: race.AsFinding()}, finding.Entry{Finding: predicted.AsFinding()})
	}
	order := ""
	for _, group := range finding.Grouped(entries) {
		order += strings.Repeat(group[0].Field, len(group))
	}
	if order != "1122334455" {
		t.Errorf("got the order %s", order)
	}
}

func TestHarmThatIsShownRanksFirst(t *testing.T) {
	race := fixture.RaceOn("inode.i_size", "w", "r")
	race.Evidence = []*messages.Evidence{{Kind: finding.KernelFailure}}
	benign, predicted := fixture.Crash("benign"), fixture.Crash("predicted")
	benign.HiddenBy = "triage"
	predicted.Confirmed = false
	var ids []string
	for _, group := range finding.Grouped([]finding.Entry{
		{Finding: predicted}, {Finding: benign}, {Finding: race.AsFinding()}, {Finding: fixture.Crash("hang")},
	}) {
		ids = append(ids, group[0].Id)
	}
	if !slices.Equal(ids, []string{"hang", race.Id, "benign", "predicted"}) {
		t.Errorf("got the order %v", ids)
	}
}
