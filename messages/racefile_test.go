package messages_test

import (
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages"
)

func TestEachBugThatWasFoundOpensAndIsInItsTable(t *testing.T) {
	table, err := os.ReadFile("../docs/found.md")
	names, _ := filepath.Glob("../docs/found/*.race")
	if err != nil || len(names) != strings.Count(string(table), "](found/") {
		t.Fatalf("the table does not have the %d files: %v", len(names), err)
	}
	for _, name := range names {
		text, err := os.ReadFile(name)
		if err != nil {
			t.Fatal(err)
		}
		file, err := messages.ReadRaceFile(name, strings.NewReader(string(text)))
		if err != nil || !file.Found().Harmful() || file.Minimised == nil ||
			!strings.Contains(string(table), "(found/"+filepath.Base(name)+")") {
			t.Errorf("%s is no minimised harm of the table: %v", name, err)
		}
	}
}

func TestASummaryDoesNotPassForcedHarmOffAsUnforced(t *testing.T) {
	m := &messages.Minimised{Finding: &messages.Finding{Schedule: &messages.Schedule{}}, Hits: 7, Runs: 8}
	const unforced = "happens with no delays, and in 7 of 8 runs with random ones"
	if got := m.Summary(); got != unforced {
		t.Errorf("with no hold: %s", got)
	}
	m.Finding.Schedule.Holds = []*messages.Hold{{}}
	if got := m.Summary(); got != "has a forced switch, and then "+unforced {
		t.Errorf("with a hold: %s", got)
	}
}
