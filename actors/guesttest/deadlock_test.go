package guesttest_test

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// A plantedDeadlock is a case of planted_deadlocks.c. Each side runs on a thread of its own, in this order.
type plantedDeadlock struct {
	name, sides string
	awaited     string // in a sentence of its cycle
	title       string // if its members do not wait in the sides' own functions
}

var plantedDeadlocks = []plantedDeadlock{
	{name: "crossed_mutex", sides: "ab", awaited: "inner_mutex"},
	{name: "crossed_reader", sides: "ab", awaited: "rwsem"},
	{name: "queued_writer", sides: "abc", awaited: "is queued ahead to write"},
	{name: "crossed_percpu", sides: "ab", awaited: "percpu_rwsem"},
	{name: "crossed_folio", sides: "ab", awaited: "a folio's lock"},
	{name: "crossed_bit", sides: "ab", awaited: "bit 3"},
	{name: "crossed_semaphore", sides: "ab", awaited: "a semaphore"},
	{name: "crossed_range", sides: "ab", awaited: "last changed"},
	{name: "drained_counter", sides: "ab", awaited: "has raised"},
	{name: "awaited_load", sides: "ab", awaited: "last changed"},
	{
		name: "journal", sides: "abc", awaited: "has raised",
		title: "deadlock in begin_handle / planted_journal_a / planted_journal_b",
	},
	{
		name: "flushed_work", sides: "ab", awaited: "the work item that is flushed",
		title: "deadlock in planted_flushed_work_a / planted_updater",
	},
}

func (d plantedDeadlock) program(form string) *messages.Program {
	var text string
	for i, side := range d.sides {
		text += fmt.Sprintf("%d: getxattr(\".\", \"%s %c %s\")\n", i+1, d.name, side, form)
	}
	return parse(text)
}

func (d plantedDeadlock) wantedTitle() string {
	if d.title != "" {
		return d.title
	}
	var functions []string
	for _, side := range d.sides {
		functions = append(functions, fmt.Sprintf("planted_%s_%c", d.name, side))
	}
	return "deadlock in " + strings.Join(functions, " / ")
}

func harmOf(run *index.Run) []*messages.Finding {
	return analysis.Check(run, (*messages.Finding).Harmful)
}

// parked returns a run for each place in side a at which it can be parked while the other calls come.
func (d plantedDeadlock) parked(t *testing.T, b bench, program *messages.Program) (runs []*index.Run) {
	first := b.run(t, program, &messages.Schedule{InTurn: true, SkipsUnmount: true})
	var tried []trace.PC
	for _, r := range first.Trace {
		parkable := r.Kind == trace.Access || r.Kind == trace.Lock && r.Flags.Has(trace.Parkable)
		if !parkable || first.Site(r.PC).Function != "planted_"+d.name+"_a" || slices.Contains(tried, r.PC) {
			continue
		}
		tried = append(tried, r.PC)
		runs = append(runs, parkedRun(t, b, program, &messages.Hold{
			Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: uint32(r.PC), Until: uint32(len(program.Calls)),
		}))
	}
	if len(runs) == 0 {
		t.Fatal("there is no place to park side a")
	}
	return runs
}

func TestPlantedDeadlocks(t *testing.T) {
	b := newBench(t, "planted")
	for _, d := range plantedDeadlocks {
		t.Run(d.name+"/racy", func(t *testing.T) {
			runs := slices.DeleteFunc(d.parked(t, b, d.program("racy")), func(run *index.Run) bool {
				return run.Outcome == messages.Outcome_OUTCOME_COMPLETE
			})
			if len(runs) == 0 {
				t.Fatal("no park makes it hang")
			}
			for _, run := range runs {
				d.check(t, run)
			}
		})
		t.Run(d.name+"/twin", func(t *testing.T) {
			for _, run := range d.parked(t, b, d.program("twin")) {
				if harm := harmOf(run); len(harm) > 0 || run.Outcome != messages.Outcome_OUTCOME_COMPLETE {
					t.Errorf("the run is %s, with %d findings", run.Outcome.Word(), len(harm))
				}
			}
		})
	}
}

func (d plantedDeadlock) check(t *testing.T, run *index.Run) {
	harm := harmOf(run)
	if len(harm) != 1 {
		t.Fatalf("%d findings for:\n%s", len(harm), run.Console)
	}
	found, cycle := harm[0], slices.Repeat([]string{"cycle"}, len(d.sides))
	if found.Title != d.wantedTitle() || !slices.Equal(found.EvidenceKinds(), cycle) ||
		!strings.Contains(fmt.Sprint(found.Evidence), d.awaited) {
		t.Errorf("got %q with %v", found.Title, found.Evidence)
	}
	for _, moment := range found.Interleaving {
		if moment.Frame != nil && !strings.HasSuffix(moment.Frame.File, "planted_deadlocks.c") {
			t.Errorf("it %s at %v", moment.Text, moment.Frame)
		}
	}
	if s := analysis.Seek(run, analysis.Describe(found, run.Sites)); s.Finding.GetId() != found.Id || s.Failure != "" {
		t.Errorf("seeking it gives %q, and the failure %q", s.Finding.GetTitle(), s.Failure)
	}
}

func TestAPlantedSleepBehindOurOwnParkIsNoFinding(t *testing.T) {
	const longerThanTheWatchdogWaits = 100_000_000
	b, program := newBench(t, "planted"), plantedDeadlocks[0].program("twin")
	first := b.run(t, program, &messages.Schedule{InTurn: true})
	underLock := first.LastBefore(len(first.Trace), func(r *trace.Record) bool {
		return r.Kind == trace.Access && first.Site(r.PC).Function == "planted_crossed_mutex_a"
	})
	park := &messages.Hold{
		Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: uint32(first.Trace[underLock].PC), Until: 2,
		PatienceUs: longerThanTheWatchdogWaits,
	}
	run := parkedRun(t, b, program, park)
	if harm := harmOf(run); len(harm) > 0 || len(run.Parks()) != 1 {
		t.Errorf("the run is %s, with %d parks and %d findings", run.Outcome.Word(), len(run.Parks()), len(harm))
	}
}

func parkedRun(t *testing.T, b bench, program *messages.Program, park *messages.Hold) *index.Run {
	schedule := &messages.Schedule{InTurn: true, SkipsUnmount: true, Holds: []*messages.Hold{park}}
	return must(b.session().Run(t.Context(), &messages.RunRequested{Program: program, Schedule: schedule}))
}

func TestAWorkloadThatFreezesItselfIsNoDeadlock(t *testing.T) {
	workload := vmhost.Workload{Command: []string{"sh", "-c", "fsfreeze --freeze . && echo >a"}}
	b := benchOn(t, must(host.WithWorkload(t.Context(), fileSystem("ext4"), workload)))
	last := &messages.RunRequested{Program: corpus.Workload(), Schedule: &messages.Schedule{Window: 1000}}
	run := must(b.session().Run(t.Context(), last))
	if harm := harmOf(run); len(harm) > 0 || !strings.Contains(run.Console, "state:D") {
		t.Errorf("the run is %s, with %d findings:\n%s", run.Outcome.Word(), len(harm), run.Console)
	}
}
