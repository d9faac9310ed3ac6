package explain_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/explain"
	"github.com/fsrace/fsrace/messages"
)

// described returns the collision of a transcript, or else its prediction.
func described(t *testing.T, lines ...string) *messages.Race {
	run := conflict.Of(fixture.Plain(t, lines...))
	pair := append(run.Collisions(), run.Predict(0)...)[0]
	c := explain.Case{Conflict: run.Conflict(pair), Race: &messages.Race{}}
	explain.Describe(run, []explain.Case{c})
	return c.Race
}

func TestACollisionHasItsInterleavingAndItsObject(t *testing.T) {
	race := described(t, "a alloc x", "a lock m", "a write x +8 held", "b read x +8", "a write x +8", "a unlock m")
	var steps []string
	for _, step := range race.Steps {
		steps = append(steps, fmt.Sprint(step.Second, " ", step.Text))
	}
	want := []string{
		"false takes a lock", "false is held", "true * reads, line 4", "false * writes, line 5", "false drops a lock",
	}
	if !slices.Equal(steps, want) {
		t.Errorf("got %q", steps)
	}
	if a := race.Allocation; a.Offset != 8 || a.Size != 64 || a.Site.Function != "line 1" {
		t.Errorf("got %v", a)
	}
}

func TestAWorkItemIsTracedToTheCallThatQueuedIt(t *testing.T) {
	race := described(t,
		"a syscall #3", "a release work w", "a read x held", "k begin work w", "k write x", "a read x")
	causes := race.Second.Causes
	if len(causes) != 1 || causes[0].How != "work" || causes[0].Context.GetCall() != 3 || causes[0].Frame.Line != 2 {
		t.Errorf("got %v", causes)
	}
}

func TestASideThatIsInTheWayWaitsAtAGate(t *testing.T) {
	race := described(t, "a read y", "a lock m", "a write x", "a unlock m", "b lock m", "b unlock m", "b read x")
	if !race.Blocked || len(race.Gates) != 1 || race.Gates[0].Pc != 1 {
		t.Errorf("blocked is %v, with the gates %v", race.Blocked, race.Gates)
	}
}
