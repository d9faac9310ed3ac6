package race_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/cockroachdb/datadriven"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/messages"
)

// Each line of a transcript is a site of its own, and the answer names races by their two lines.
// `go test ./analysis/oracle/race -rewrite` writes the answers anew.
func TestTranscripts(t *testing.T) {
	datadriven.Walk(t, "testdata/transcripts", func(t *testing.T, path string) {
		datadriven.RunTest(t, path, func(t *testing.T, d *datadriven.TestData) string {
			lines := strings.Split(d.Input, "\n")
			run := fixture.Plain(t, lines...)
			if err := run.Trace.Validate(); err != nil {
				t.Fatal(err)
			}
			var answers []string
			for _, race := range racesOf(run) {
				answers = append(answers, answer(race))
			}
			if len(answers) == 0 {
				return "no race"
			}
			return strings.Join(slices.Sorted(slices.Values(answers)), "\n")
		})
	})
}

func answer(race *messages.Race) string {
	text := fmt.Sprintf("%s: %s / %s", race.Status(), race.Functions[0], race.Functions[1])
	if race.HiddenBy != "" {
		text += ", hidden by " + race.HiddenBy
	}
	if race.Blocked {
		text += ", blocked"
	}
	for _, gate := range race.Gates {
		text += fmt.Sprint(", gate at line ", gate.Pc)
	}
	for _, evidence := range race.Evidence {
		text += ", " + evidence.Kind
	}
	return text
}

func racesOf(run *index.Run) (races []*messages.Race) {
	for _, found := range analysis.Check(run, oracle.Everything) {
		if found.Race != nil {
			races = append(races, found.Race)
		}
	}
	return races
}

func TestAskingTwiceGivesTheSameRaces(t *testing.T) {
	run := fixture.Plain(t, "b read x held", "a write y", "a lock m", "a write x", "a write z", "b read x", "b write z")
	first := fmt.Sprint(racesOf(run))
	fixture.Contains(t, first, "needs-marking", "gates")
	if again := fmt.Sprint(racesOf(run)); again != first {
		t.Errorf("first %s\nthen %s", first, again)
	}
}

func TestARacesIDFollowsFromItsFunctionsAndField(t *testing.T) {
	found := racesOf(fixture.Plain(t, "a write x", "b read x"))[0]
	if want := messages.ID("test", "line 1", "line 2", ""); found.Id != want || found.Finding != want {
		t.Errorf("got %s of %s, want %s", found.Id, found.Finding, want)
	}
}
