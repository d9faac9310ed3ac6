package analysis_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/baseline"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/report"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// staleOracle knows a kind of bug that the product does not: a read of an object that another context has freed.
type staleOracle struct{}

func (staleOracle) Kind() string { return "stale-read" }

func (o staleOracle) find(run *index.Run, happened bool, wanted oracle.Filter) (findings []*messages.Finding) {
	for seq, r := range run.Trace {
		if r.Kind != trace.Access {
			continue
		}
		free := run.Object(seq).Free
		if free < 0 || run.Trace[free].Context == r.Context || happened != (free < seq) {
			continue
		}
		stack := run.Stack(seq)
		title := "stale read in " + stack[0].Function
		id := messages.ID(run.FS, title)
		found := &messages.Finding{
			Id: id, Group: id, Kind: o.Kind(), Fs: run.FS, Title: title, Confirmed: happened,
			Sites: stack[:1], Backtraces: []*messages.Backtrace{{Frames: stack}},
			Evidence: []*messages.Evidence{{Kind: finding.UseAfterFree, Text: "it was freed"}},
		}
		found.SetRun(run.Request)
		if wanted(found) {
			findings = append(findings, found)
		}
	}
	return findings
}

func (o staleOracle) Predict(run *index.Run, wanted oracle.Filter) []*messages.Finding {
	return o.find(run, false, wanted)
}

func (o staleOracle) Witness(run *index.Run, wanted oracle.Filter) []*messages.Finding {
	return o.find(run, true, wanted)
}

func (staleOracle) Plan(candidate *messages.Finding) []*messages.Schedule {
	return []*messages.Schedule{{Holds: []*messages.Hold{{Pc: fixture.At(int(candidate.Sites[0].Line)), Tries: 1}}}}
}

func (staleOracle) Describe(found *messages.Finding, _ *messages.SiteTable) *messages.Quarry {
	return &messages.Quarry{Race: found.Id, Functions: []string{found.Sites[0].Function}}
}

func (o staleOracle) Seek(run *index.Run, quarry *messages.Quarry) *messages.Sighting {
	isThere := func(r trace.Record) bool { return run.Site(r.PC).Function == quarry.Functions[0] }
	sighting := &messages.Sighting{Reached: []bool{slices.ContainsFunc(run.Trace, isThere)}}
	for _, found := range o.Witness(run, func(f *messages.Finding) bool { return f.Id == quarry.Race }) {
		sighting.Finding = found
	}
	return sighting
}

// In a staleKernel, rmdir frees what mkdir reads. Unless it is fixed, a hold at the read lets the free go first.
type staleKernel struct {
	*testing.T
	line  int // of the read
	fixed bool
}

func (k staleKernel) sites() *messages.SiteTable {
	return fixture.Build(append(slices.Repeat([]string{"other: a;"}, k.line-1), "peek: return p->n;")...)
}

func (k staleKernel) run(request *messages.RunRequested) *index.Run {
	read := fmt.Sprint("a read x @", k.line)
	lines := []string{"b alloc x", read, "b free x"}
	switch {
	case !fixture.Concurrent(request.Program, "mkdir", "rmdir"):
		lines = nil
	case !k.fixed && messages.HoldsAt(request.Schedule.GetHolds(), fixture.At(k.line)):
		lines = []string{"b alloc x", "b free x", read}
	}
	finished := &messages.RunFinished{Request: request}
	return index.NewKernel("test", k.sites()).Index(finished, fixture.Transcribe(k, lines...))
}

func (k staleKernel) seek(request *messages.RunRequested) *messages.Sighting {
	return analysis.Seek(k.run(request), request.Quarry)
}

// confirm predicts a stale read, and makes it happen.
func (k staleKernel) confirm() *messages.Finding {
	program := fixture.Program(k, `1: unlink("c")`, `1: mkdir("a", 0755)`, `2: rmdir("a")`)
	isStale := func(f *messages.Finding) bool { return f.Kind == staleOracle{}.Kind() }
	candidates := analysis.Check(k.run(&messages.RunRequested{Program: program}), isStale)
	if len(candidates) != 1 || candidates[0].Confirmed {
		k.Fatalf("predicted %v", candidates)
	}
	schedule, aimed := analysis.PlanTogether(candidates)
	found := analysis.Check(k.run(&messages.RunRequested{Program: program, Schedule: schedule}), isStale)
	if len(found) != 1 || !found[0].Shown() || found[0].Id != aimed[0].Id {
		k.Fatalf("witnessed %v", found)
	}
	return found[0]
}

func TestANewKindOfBugNeedsOnlyItsOracle(t *testing.T) {
	analysis.Register(t, staleOracle{})
	own := staleKernel{T: t, line: 1}
	entry := new(finding.Sorter).Sort(own.confirm(), &messages.Campaign{Kernel: "0123456789ab"})
	entry.Minimised = verdict.Minimise(own.seek, entry.Finding, own.sites())

	var text strings.Builder
	if err := (report.Report{Entry: entry}).Write(&text); err != nil {
		t.Fatal(err)
	}
	fixture.Contains(t, text.String(), "stale read in peek\nstale-read "+entry.Id, "At fault:", "return p->n;",
		"Minimised:\n  1: mkdir", "It took 2 threads.", "use-after-free: ", "Stack:")

	text.Reset()
	if err := verdict.FileOf(entry, own.sites()).Write(&text); err != nil {
		t.Fatal(err)
	}
	file, err := messages.ReadRaceFile("file", strings.NewReader(text.String()))
	if err != nil {
		t.Fatal(err)
	}
	for fixed, want := range map[bool]verdict.Verdict{false: verdict.StillHappens, true: verdict.Fixed} {
		later := staleKernel{t, 3, fixed}
		if got := verdict.Replay(later.seek, file, verdict.ReplayOptions{Times: 1, Tries: 2}); got.Verdict != want {
			t.Errorf("got %+v, want %s", got.Judgement, want)
		}
	}

	var kept, read baseline.Baseline
	if got := kept.Blame(entry, own.sites(), []string{"peek"}).Of(entry.Finding); got != "new stale-read" {
		t.Errorf("without a baseline it is %s", got)
	}
	kept.Add(entry, own.sites())
	text.Reset()
	if err := kept.Write(&text); err != nil {
		t.Fatal(err)
	}
	if err := read.Read("baseline", strings.NewReader(text.String())); err != nil {
		t.Fatal(err)
	}
	if got := read.Blame(entry, own.sites(), []string{"peek"}); got != verdict.Old {
		t.Errorf("it is %s in:\n%s", got, text.String())
	}
}
