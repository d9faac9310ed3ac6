package verdict_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

// A guest is a simulated kernel: its source, and what it does with a request.
type guest struct {
	sites *messages.SiteTable
	does  func(*messages.RunRequested) (warnsAt int, transcript []string)
}

func (g guest) index(t *testing.T, request *messages.RunRequested) *index.Run {
	warnsAt, transcript := g.does(request)
	finished := &messages.RunFinished{Outcome: messages.Outcome_OUTCOME_COMPLETE}
	if warnsAt > 0 {
		finished = fixture.Warning(g.sites, warnsAt)
	}
	finished.Request = request
	return index.NewKernel("test", g.sites).Index(finished, fixture.Transcribe(t, transcript...))
}

func (g guest) runner(t *testing.T) verdict.Runner {
	return func(request *messages.RunRequested) *messages.Sighting {
		return analysis.Seek(g.index(t, request), request.Quarry)
	}
}

// find returns what happens under a hold at the first line, minimised.
func (g guest) find(t *testing.T) finding.Entry {
	request := &messages.RunRequested{
		Program:  fixture.Program(t, `1: unlink("c")`, `1: mkdir("a", 0755)`, `3: unlink("d")`, `2: rmdir("a")`),
		Schedule: &messages.Schedule{Seed: 1, MeanGap: 64, Holds: []*messages.Hold{{Pc: fixture.At(1), Address: 8}}},
	}
	found := analysis.Check(g.index(t, request), oracle.Everything)[0]
	found.SetRun(request)
	return finding.Entry{Finding: found, Minimised: verdict.Minimise(g.runner(t), found, g.sites)}
}

func holdsAt(request *messages.RunRequested, line int) bool {
	return messages.HoldsAt(request.Schedule.GetHolds(), fixture.At(line))
}

// shifted puts some lines of another function before a kernel's own.
func shifted(by int, lines ...string) *messages.SiteTable {
	return fixture.Build(append(slices.Repeat([]string{"other: WARN_ON(z);"}, by), lines...)...)
}

// warning warns in put when some condition holds, which is given the line of put's access.
func warning(shift int, when func(request *messages.RunRequested, line int) bool) guest {
	line := shift + 1
	return guest{shifted(shift, "put: n--;", "put: WARN_ON(n < 0);"), func(r *messages.RunRequested) (int, []string) {
		transcript := []string{fmt.Sprint("a edge @", line), fmt.Sprint("a write n @", line)}
		if when(r, line) {
			return line + 1, transcript
		}
		return 0, transcript
	}}
}

func never(*messages.RunRequested, int) bool { return false }

func withBothCalls(r *messages.RunRequested, _ int) bool {
	return fixture.CallOf(r.Program, "mkdir") >= 0 && fixture.CallOf(r.Program, "rmdir") >= 0
}

func whenHeld(r *messages.RunRequested, line int) bool {
	return fixture.Concurrent(r.Program, "mkdir", "rmdir") && holdsAt(r, line)
}

// racing has mkdir write what rmdir reads. Its guard is "locked", "marked" or none.
func racing(shift int, guard string, more ...string) guest {
	sites := shifted(shift, append([]string{"grow: n = 1;", "peek: return n;"}, more...)...)
	return guest{sites, func(r *messages.RunRequested) (int, []string) {
		if !fixture.Concurrent(r.Program, "mkdir", "rmdir") {
			return 0, nil
		}
		write, read := fmt.Sprint("a write n @", shift+1), fmt.Sprint("b read n @", shift+2)
		accesses := []string{write, read}
		switch {
		case guard == "locked":
			accesses = []string{"a lock m", write, "a unlock m", "b lock m", read, "b unlock m"}
		case guard == "marked":
			accesses = []string{write + " marked", read + " marked"}
		case holdsAt(r, shift+1):
			accesses = []string{write + " held", read, write}
		}
		return 0, append([]string{
			fmt.Sprint("a syscall #", fixture.CallOf(r.Program, "mkdir")),
			fmt.Sprint("b syscall #", fixture.CallOf(r.Program, "rmdir")),
		}, accesses...)
	}}
}

// failing is a guest that also warns at its first line, in every run.
func failing(g guest) guest {
	return guest{g.sites, func(r *messages.RunRequested) (int, []string) {
		_, transcript := g.does(r)
		return 1, transcript
	}}
}

// idle is a guest that never comes to its code.
func idle(g guest) guest {
	return guest{g.sites, func(*messages.RunRequested) (int, []string) { return 0, []string{"a syscall"} }}
}
