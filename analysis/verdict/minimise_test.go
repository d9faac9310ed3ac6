package verdict_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

func TestMinimisingKeepsOnlyWhatAFindingNeeds(t *testing.T) {
	for name, c := range map[string]struct {
		guest
		threads, holds int
	}{
		"harm that one thread brings": {warning(0, withBothCalls), 1, 0},
		"harm that needs a hold":      {warning(0, whenHeld), 2, 1},
		"a race":                      {racing(0, ""), 2, 1},
	} {
		entry := c.find(t)
		m, smallest := entry.Minimised, entry.Smallest()
		if len(smallest.Program.Calls) != 2 || smallest.Program.Threads() != c.threads {
			t.Errorf("%s: the program is %v", name, smallest.Program)
		}
		if len(smallest.Schedule.Holds) != c.holds || smallest.Schedule.MeanGap != 0 {
			t.Errorf("%s: the schedule is %v", name, smallest.Schedule)
		}
		if m.Id != entry.Id || smallest.Id != entry.Id || m.CallsBefore != 4 || m.Hits != 8 || m.Runs != 8 {
			t.Errorf("%s: got %v", name, m)
		}
	}
}

func TestAStoppedRunnerIsNotAskedAgain(t *testing.T) {
	g := warning(0, whenHeld)
	runs := 0
	stopped := func(*messages.RunRequested) *messages.Sighting {
		runs++
		return nil
	}
	if got := verdict.Minimise(stopped, g.find(t).Finding, g.sites); got != nil || runs != 1 {
		t.Errorf("got %v after %d runs", got, runs)
	}
}

func TestAHeadIsTracedOnlyIfTheFindingSurvivesThat(t *testing.T) {
	for _, needsSkipping := range []bool{false, true} {
		g := warning(0, func(r *messages.RunRequested, line int) bool {
			return whenHeld(r, line) && (r.Schedule.SkipsHead || !needsSkipping)
		})
		park := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: fixture.At(1), Call: 1, Until: 3}
		request := &messages.RunRequested{
			Program:  fixture.Program(t, `2: rmdir("a")`, `1: mkdir("a", 0755)`, `3: unlink("d")`),
			Schedule: &messages.Schedule{InTurn: true, SkipsHead: true, Holds: []*messages.Hold{park}},
		}
		found := analysis.Check(g.index(t, request), oracle.Everything)[0]
		found.SetRun(request)
		m := verdict.Minimise(g.runner(t), found, g.sites)
		if m.Smallest().Schedule.SkipsHead != needsSkipping || m.Hits != m.Runs {
			t.Errorf("got %v", m)
		}
	}
}

func TestAParkIsNotKeptForTheSakeOfItsUntracedHead(t *testing.T) {
	g := warning(0, func(r *messages.RunRequested, _ int) bool { return r.Schedule.TracedFrom() > 0 })
	park := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: fixture.At(1), Call: 2, Until: 3}
	request := &messages.RunRequested{
		Program:  fixture.Program(t, `1: rmdir("a")`, `1: mkdir("a", 0755)`, `1: unlink("d")`),
		Schedule: &messages.Schedule{InTurn: true, SkipsHead: true, Holds: []*messages.Hold{park}},
	}
	found := analysis.Check(g.index(t, request), oracle.Everything)[0]
	found.SetRun(request)
	m := verdict.Minimise(g.runner(t), found, g.sites)
	if got := m.Smallest().Schedule; len(got.Holds) > 0 || got.Head != 1 || m.Hits != m.Runs {
		t.Errorf("got %v", m)
	}
}

func TestACrashHasItsUnmountTraced(t *testing.T) {
	g := warning(0, withBothCalls)
	found := g.find(t).Finding
	found.Schedule = &messages.Schedule{InTurn: true, SkipsUnmount: true, Inspection: &messages.Inspection{Thorough: true}}
	if m := verdict.Minimise(g.runner(t), found, g.sites); m.Smallest().Schedule.SkipsUnmount {
		t.Errorf("got %v", m)
	}
}

func TestALossThatNeedsAParkIsNotMinimisedIntoOneThatNeedsNone(t *testing.T) {
	park := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: fixture.At(1), Call: 2, Until: 4}
	found := &messages.Finding{
		Kind: messages.KindDataLoss, Confirmed: true, Breach: &messages.Breach{Aspect: messages.AspectSize},
		Program:  fixture.Program(t, `1: unlink("c")`, `1: sync()`, `1: mkdir("a", 0755)`, `2: rmdir("a")`),
		Schedule: &messages.Schedule{InTurn: true, Holds: []*messages.Hold{park}},
	}
	run := func(r *messages.RunRequested) *messages.Sighting {
		sighting := &messages.Sighting{Reached: []bool{true}}
		// The second bug is one that the sync keeps away.
		if len(r.Schedule.Parks()) > 0 && withBothCalls(r, 0) || fixture.CallOf(r.Program, "sync") < 0 {
			sighting.Finding = &messages.Finding{Kind: found.Kind, Confirmed: true, Breach: found.Breach}
		}
		return sighting
	}
	smallest := verdict.Minimise(run, found, fixture.Build("put: n--;")).Smallest()
	if len(smallest.Program.Calls) != 3 || fixture.CallOf(smallest.Program, "unlink") >= 0 {
		t.Errorf("got %v", smallest.Program)
	}
}
