package guesttest_test

import (
	"fmt"
	"io/fs"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
	source "github.com/fsrace/fsrace/vmhost/guest"
)

// An expectation is what sets a case apart. By default it races on planted.CASE, and nothing hides it.
type expectation struct{ field, hiddenBy, evidence string }

var expectations = map[string]expectation{
	"published":   {field: "planted_node.published"},
	"on_stack":    {field: "planted_node.on_stack"},
	"stack_reuse": {field: "planted_node.stack_reuse"},
	"per_cpu":     {field: "planted_node.per_cpu", evidence: "lost-update"},
	"slab_reuse":  {field: "planted_node.slab_reuse"},
	"old_object":  {field: "planted_node.old_object"},
	"global":      {field: "planted_global"},
	"nested":      {field: "planted.nested.tv_nsec"},

	"bit_field":     {evidence: "bit-field-neighbours"},
	"lost_update":   {evidence: "lost-update"},
	"double_read":   {evidence: "double-read"},
	"pointer":       {evidence: "pointer"},
	"decides_store": {evidence: "decides-store"},
	"assertion":     {evidence: "broken-assertion"},
	"same_value":    {hiddenBy: "same-value"},
	"other_bits":    {hiddenBy: "other-bits"},
	"lock_word":     {hiddenBy: "bit-lock"},
}

func plantedCases() (names []string) {
	text := must(fs.ReadFile(source.Source, "runtime/planted.c"))
	for _, match := range regexp.MustCompile(`[ \t]CASE\((\w+)\),`).FindAllSubmatch(text, -1) {
		names = append(names, string(match[1]))
	}
	return names
}

func plantedProgram(name, form string) *messages.Program {
	return parse(fmt.Sprintf("1: getxattr(\".\", \"%s a %s\")\n2: getxattr(\".\", \"%[1]s b %[2]s\")", name, form))
}

func isPlanted(race *messages.Race) bool {
	return slices.ContainsFunc(race.Functions, func(f string) bool { return strings.HasPrefix(f, "planted_") })
}

func TestPlantedRaces(t *testing.T) {
	b, names := newBench(t, "planted"), plantedCases()
	if len(names) < 25 {
		t.Fatalf("only %d cases", len(names))
	}
	for _, name := range names {
		want := expectations[name]
		if want.field == "" {
			want.field = "planted." + name
		}
		t.Run(name+"/racy", func(t *testing.T) { checkRacy(t, b, name, want) })
		t.Run(name+"/twin", func(t *testing.T) { checkTwin(t, b, name, want) })
	}
}

func checkRacy(t *testing.T, b bench, name string, want expectation) {
	// Whether a schedule shows the race, and with what evidence, depends on which side comes first.
	collided := b.collision(t, plantedProgram(name, "racy"), isPlanted, func(r *messages.Race) bool {
		evidence := r.Evidence
		if name == "bit_field" && finding.Telling(evidence) == "lost-update" {
			evidence = evidence[1:] // clang has a hook for the word's load too, which shows that
		}
		return r.HiddenBy == want.hiddenBy &&
			(want.evidence == "" || len(evidence) > 0 && evidence[0].Kind == want.evidence)
	})
	if collided == nil || collided.Field != want.field {
		t.Fatalf("confirmed on %q, and should be as %+v", collided.GetField(), want)
	}
	if name == "global" || strings.Contains(name, "stack") {
		return // no call in the planted code allocates these
	}
	a := collided.Allocation
	if !strings.HasSuffix(a.GetSite().GetFile(), "planted.c") || a.BeforeSnapshot != (name == "old_object") {
		t.Errorf("allocated at %v", a)
	}
}

// A twin proves something only if a checker that knows nothing does take it for a race.
func checkTwin(t *testing.T, b bench, name string, want expectation) {
	ablations, tempting := race.Ablations(), false
	for seed := range uint64(4) {
		run := b.run(t, plantedProgram(name, "twin"), delays(seed))
		for _, collided := range racesOf(run, isPlanted) {
			t.Errorf("predicted: %v on %s", collided.Functions, collided.Field)
		}
		isOnField := func(r *messages.Race) bool { return r.Field == want.field }
		tempting = tempting || slices.ContainsFunc(ablations[len(ablations)-1].Predict(run), isOnField)
	}
	if !tempting {
		t.Error("two contexts never touched the field")
	}
}

func TestBothOrdersCanBeForced(t *testing.T) {
	b := newBench(t, "planted")
	for _, name := range []string{"global", "spinlock", "work_item"} {
		collided := b.collision(t, plantedProgram(name, "racy"), isPlanted, isPlanted)
		other := collided.First
		if other.Writes() {
			other = collided.Second
		}
		found := map[uint64]bool{}
		for _, trial := range race.Trials(collided) {
			run := b.run(t, trial.Program, trial.Schedule)
			if !race.Collides(run, trial.Trial.Hold) {
				t.Fatalf("%s: %s did not go first", name, trial.Trial.FirstSide())
			}
			again := racesOf(run, func(r *messages.Race) bool { return r.Confirmed && r.Id == collided.Id })[0]
			for _, side := range []*messages.Side{again.First, again.Second} {
				if side.Pc == other.Pc {
					found[side.GetBefore()] = true
				}
			}
		}
		if len(found) != 2 {
			t.Errorf("%s: the side that is not the writer found the values %v", name, found)
		}
	}
}
