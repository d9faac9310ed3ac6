package guesttest_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/gap"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

// search forces the orders of a program as `fsrace run` does, and returns the first harm that happens, or nil.
func (b bench) search(t *testing.T, program *messages.Program) *messages.Finding {
	reordering, predicted := evolve.NewReordering(program), map[string]bool{}
	var due []*messages.RunRequested
	for id := uint64(1); len(due) > 0 || !reordering.Done(); id++ {
		if len(due) == 0 {
			due = append(due, reordering.Next(id))
		}
		request := due[0]
		due, request.RunId = due[1:], id
		run := must(b.session().Run(t.Context(), request))
		for _, f := range harmOf(run) {
			f.SetRun(request)
			if f.Confirmed {
				return f
			}
			if !predicted[f.Id] {
				due = append(due, &messages.RunRequested{Program: f.Program, Schedule: analysis.Plan(f)[0]})
			}
			predicted[f.Id] = true
		}
		reordering.Learn(&messages.RunJudged{Request: request, Leads: gap.Find(run, nil)})
	}
	return nil
}

// plantedFrees has the cases of planted_frees.c, with what the use does and where the memory is freed.
var plantedFrees = map[string]struct{ use, freedIn string }{
	"late_read":    {"reads", "planted_late_read_b"},
	"late_write":   {"writes", "planted_late_write_b"},
	"late_lock":    {"takes the lock", "planted_late_lock_b"},
	"freed_page":   {"writes", "planted_freed_page_b"},
	"second_free":  {"again frees", ""}, // either side may be the second
	"rcu_free":     {"reads", "planted_free_object"},
	"bulk_free":    {"reads", "planted_bulk_free_b"},
	"revived":      {"reads", "planted_revived_a"},
	"pending_work": {"reads", "planted_pending_work_b"},
	"completed_io": {"reads", "planted_end_io"},
	"outlasting":   {"reads", "unmount_planted_frees"},
}

func TestPlantedUsesAfterFreeAreFound(t *testing.T) {
	b := newBench(t, "planted")
	for name, want := range plantedFrees {
		t.Run(name+"/racy", func(t *testing.T) {
			found := b.search(t, plantedProgram(name, "racy"))
			if found.GetKind() != messages.KindUseAfterFree || !strings.HasSuffix(found.Title, want.freedIn) {
				t.Fatalf("found %q", found.GetTitle())
			}
			var story []string
			for _, moment := range found.Interleaving {
				story = append(story, moment.Text)
			}
			at := func(verb string) int {
				return slices.IndexFunc(story, func(text string) bool { return strings.HasPrefix(text, verb) })
			}
			if at("allocates") != 0 || at("is parked") < 0 || at("frees") < 0 || at(want.use) < at("frees") {
				t.Errorf("the interleaving is %q", story)
			}
		})
		t.Run(name+"/twin", func(t *testing.T) {
			if found := b.search(t, plantedProgram(name, "twin")); found != nil {
				t.Errorf("found %q", found.Title)
			}
		})
	}
	if found := b.search(t, plantedProgram("typesafe", "racy")); found != nil {
		t.Errorf("a cache that is safe by RCU gives %q", found.Title)
	}
}

func TestPlantedDeadlocksAreFound(t *testing.T) {
	b := newBench(t, "planted")
	for _, d := range plantedDeadlocks {
		t.Run(d.name, func(t *testing.T) {
			if title := b.search(t, d.program("racy")).GetTitle(); title != d.wantedTitle() {
				t.Errorf("found %q", title)
			}
			if found := b.search(t, d.program("twin")); found != nil {
				t.Errorf("the twin gives %q", found.Title)
			}
		})
	}
}

func TestAParkFollowsItsCallAsThatIsMinimised(t *testing.T) {
	b := newBench(t, "planted")
	found := b.search(t, parse(`
		3: stat(".")
		1: statfs(".")
		1: getxattr(".", "late_read a racy")
		3: stat(".")
		2: getxattr(".", "late_read b racy")
		2: statfs(".")`))
	var minimised *messages.Minimised
	err := b.session().Seek(t.Context(), "", func(string) {}, func(run verdict.Runner) {
		minimised = verdict.Minimise(run, found, sites())
	})
	smallest := minimised.Smallest()
	if err != nil || len(smallest.Program.Calls) != 2 || minimised.Hits != minimised.Runs {
		t.Fatalf("got %v and %v", minimised, err)
	}
	if park := smallest.Schedule.Parks()[0]; park.Call != 0 || park.Until != 2 || park.PatienceUs != 0 {
		t.Errorf("the park is %v", park)
	}
	for patience, want := range map[uint32]string{0: "goes on", 2e6: "goes on, after up to 2s for the kernel's timers"} {
		smallest.Schedule.Parks()[0].PatienceUs = patience
		moments := harmOf(b.run(t, smallest.Program, smallest.Schedule))[0].Interleaving
		if !slices.ContainsFunc(moments, func(m *messages.Moment) bool { return m.Text == want }) {
			t.Errorf("nothing %s in %v", want, moments)
		}
	}
}
