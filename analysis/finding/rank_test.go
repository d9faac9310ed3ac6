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

func TestHarmIsRankedByWhatItDoes(t *testing.T) {
	want := []string{
		"use-after-free: z",
		"crash: BUG: kernel NULL pointer dereference in f",
		"crash: WARNING: at lib/refcount.c:28 refcount_warn_saturate in f",
		"crash: general protection fault in f",
		"deadlock: a",
		"crash: hang in f",
		"crash: assertion failed: x at fs/a.c:1 in f",
		"crash: kernel BUG at fs/a.c:1! in f",
		"crash: WARNING: at fs/a.c:1 f",
	}
	var entries []finding.Entry
	for _, line := range slices.Backward(want) {
		kind, title, _ := strings.Cut(line, ": ")
		f := fixture.Crash(title)
		f.Kind = kind
		entries = append(entries, finding.Entry{Finding: f})
	}
	var got []string
	for _, group := range finding.Grouped(entries) {
		got = append(got, group[0].Kind+": "+group[0].Title)
	}
	if !slices.Equal(got, want) {
		t.Errorf("got the order\n%s", strings.Join(got, "\n"))
	}
}

func TestARaceIsNotableForWhatWasSeenToHappen(t *testing.T) {
	for kinds, want := range map[string]bool{
		"kernel-failure": true, "lost-update copied-out": true, "double-read": true,
		"two-updates order-matters": true, // as an earlier release has stored them
		"two-updates":               false, "pointer": false, "": false, "lost-update statistic": false,
		"double-read copied-out": false,
	} {
		race := fixture.RaceOn("inode.i_size", "w", "r")
		for _, kind := range strings.Fields(kinds) {
			race.Evidence = append(race.Evidence, &messages.Evidence{Kind: kind})
		}
		entry := finding.Entry{Finding: race.AsFinding()}
		if entry.Notable() != want {
			t.Errorf("with %q, it should be %v", kinds, want)
		}
		if entry.Triage = (&messages.Triage{Verdict: "bug"}); !entry.Notable() {
			t.Errorf("with %q, a verdict does not make it notable", kinds)
		}
	}
}

func TestACensusNamesEachKind(t *testing.T) {
	for want, census := range map[string]finding.Census{
		"0 findings":        nil,
		"2 uses after free": {"use-after-free": 2},
		"1 use after free, 2 deadlocks, 1 crash, 3 new kinds and 5 races": {
			"data-race": 5, "crash": 1, "deadlock": 2, "use-after-free": 1, "new-kind": 3,
		},
	} {
		if got := census.String(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
