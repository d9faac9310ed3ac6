package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/compact"
	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/actors/internal/merger"
	"github.com/fsrace/fsrace/actors/internal/scheduler"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

// A world is the three single writers around a guest that follows a script.
type world struct {
	config    scheduler.Config
	journal   []*messages.Event
	scheduler *scheduler.Scheduler
	ledger    ledger.Ledger
	merger    merger.Merger
	now       time.Time
	requests  []*messages.RunRequested
}

func (w *world) restart() {
	w.config.Evolution, _ = corpus.NewEvolution(corpus.Policy{})
	w.scheduler, w.ledger, w.merger = scheduler.New(w.config), ledger.Ledger{}, merger.Merger{}
	events := w.journal
	w.journal = nil
	w.append(events)
}

func (w *world) append(events []*messages.Event) {
	for _, event := range events {
		w.journal = append(w.journal, event)
		w.scheduler.Apply(event)
		w.ledger.Apply(event)
		w.merger.Apply(event)
	}
}

func race(id string, pc uint32, confirmed bool) *messages.Race {
	return &messages.Race{Id: id, Finding: id, Confirmed: confirmed, First: &messages.Side{Pc: pc, Context: &messages.Context{}},
		Second: &messages.Side{Pc: pc + 1, Context: &messages.Context{}}}
}

// guest predicts two races in every run. The first collides when it is held, and the second never does.
// As a quarry, it collides in any program of two calls or more. A workload has three windows.
func guest(request *messages.RunRequested) *messages.RunAnalysed {
	held := slices.ContainsFunc(request.Schedule.Holds, func(h *messages.Hold) bool { return h.Pc == 10 })
	var sighting *messages.Sighting
	if request.Quarry != nil && len(request.Program.Calls) >= 2 {
		sighting = &messages.Sighting{Collision: race("true", 10, true)}
	}
	return &messages.RunAnalysed{
		Sighting: sighting,
		Run:      &messages.RunFinished{Request: request, Outcome: messages.Outcome_OUTCOME_COMPLETE, Window: &messages.Window{Continues: request.Schedule.Window < 2}},
		Results:  make([]int64, len(request.Program.Calls)), Coverage: &messages.Coverage{Branches: []uint64{request.RunId / 8}},
		Races: []*messages.Race{race("true", 10, held), race("false", 20, false)}, Trial: request.Trial,
		Leads: &messages.Leads{Credits: []*messages.Credit{{Call: 2, Branches: 1}}},
	}
}

func (w *world) step(t *testing.T, deliveries int) {
	w.now = w.now.Add(time.Second)
	w.append(w.scheduler.Reserve())
	for _, request := range w.scheduler.Plan(w.now) {
		w.requests = append(w.requests, request)
		var first *messages.RunJudged
		for range deliveries {
			analysed := guest(request)
			w.append(w.ledger.Decide(analysed))
			w.append(w.merger.Decide(analysed))
			judged := w.merger.Judge(analysed)
			if first != nil && !proto.Equal(judged, first) {
				t.Fatalf("run %d is judged %v, and then %v", request.RunId, first, judged)
			}
			first = proto.CloneOf(judged)
			w.append(w.scheduler.Settle(judged, w.now))
		}
	}
}

func TestOneProgramIsExploredConfirmedAndTried(t *testing.T) {
	w := world{config: scheduler.Config{Window: 2, Repeats: 5, Program: &messages.Program{}}}
	for w.restart(); !w.scheduler.Idle(); w.step(t, 1) {
		if len(w.requests) > 100 {
			t.Fatal("it does not end")
		}
	}
	explored, aimed, trials := 0, 0, 0
	for _, request := range w.requests {
		switch holds := request.Schedule.Holds; {
		case request.Trial != nil:
			trials++
		case len(holds) == 0:
			explored++
		case slices.ContainsFunc(holds, func(h *messages.Hold) bool { return h.Pc == 20 }):
			aimed++
		}
	}
	if explored != 5 || aimed != analysis.Tries(race("false", 20, false)) || trials != 2 || !w.ledger.Collided("true") || w.ledger.Collided("false") {
		t.Errorf("%d runs explored, %d aimed at the false race, and %d were trials; the races are %v", explored, aimed, trials, w.ledger.Races())
	}
}

func TestAWorkloadIsFollowedToItsEndOrItsLimit(t *testing.T) {
	for maxRecords, want := range map[uint64][]uint32{1 << 30: {0, 1, 2, 0, 1, 2}, 2 << 20: {0, 1}} {
		w := world{config: scheduler.Config{Window: 3, Repeats: 4, Program: corpus.Workload(), MaxRecords: maxRecords}}
		for w.restart(); !w.scheduler.Idle() && len(w.requests) < 100; {
			w.step(t, 2)
		}
		var windows []uint32
		for _, request := range w.requests {
			if request.Purpose() == messages.Explore {
				windows = append(windows, request.Schedule.Window)
			}
		}
		if !slices.Equal(windows, want) || !w.ledger.Collided("true") {
			t.Errorf("up to %d records, it explored the windows %v, and found %v", maxRecords, windows, w.ledger.Races())
		}
	}
}

func TestRepeatedDeliveriesAddNothing(t *testing.T) {
	var journals [2][]*messages.Event
	for i := range journals {
		w := world{config: scheduler.Config{Window: 3}}
		w.restart()
		for range 100 {
			w.step(t, 1+2*i)
		}
		journals[i] = w.journal
	}
	if len(journals[0]) < 50 || !slices.EqualFunc(journals[0], journals[1], func(a, b *messages.Event) bool { return proto.Equal(a, b) }) {
		t.Errorf("the journal has %d events, and %d with repeats", len(journals[0]), len(journals[1]))
	}
}

func TestRestartsLoseNothingAndReuseNoRunID(t *testing.T) {
	w, random := world{config: scheduler.Config{Window: 3}}, rand.New(rand.NewPCG(1, 0))
	w.restart()
	for range 200 {
		if w.step(t, 1); random.IntN(5) == 0 {
			seeds := w.scheduler.Seeds()
			if w.restart(); w.scheduler.Seeds() != seeds {
				t.Fatalf("%d seeds became %d", seeds, w.scheduler.Seeds())
			}
		}
	}
	ids, trials := map[uint64]bool{}, 0
	for _, request := range w.requests {
		if ids[request.RunId] = true; request.Trial != nil {
			trials++
		}
	}
	if len(ids) != len(w.requests) || trials != 2 || w.scheduler.Seeds() == 0 {
		t.Errorf("%d ids for %d runs, %d trials, %d seeds", len(ids), len(w.requests), trials, w.scheduler.Seeds())
	}
}

func TestBetterEvidenceTakesARacesPlace(t *testing.T) {
	var l ledger.Ledger
	for run, c := range []struct {
		hiddenBy, evidence, want string
	}{{"same-value", "", ""}, {"", "pointer", "pointer"}, {"", "lost-update", "lost-update"}, {"", "pointer", "lost-update"}, {"data_race", "use-after-free", "lost-update"}} {
		seen := race("r", 1, true)
		if seen.HiddenBy = c.hiddenBy; c.evidence != "" {
			seen.Evidence = []*messages.Evidence{{Kind: c.evidence}}
		}
		for _, event := range l.Decide(&messages.RunAnalysed{Run: &messages.RunFinished{Request: &messages.RunRequested{RunId: uint64(run)}}, Races: []*messages.Race{seen}}) {
			l.Apply(event)
		}
		if races := l.Races(); len(races) != 1 || analysis.Evidence(races[0]) != c.want {
			t.Fatalf("after run %d: %v", run, races)
		}
	}
}

func TestACrashThatNeedsNoHoldIsNoEvidence(t *testing.T) {
	var l ledger.Ledger
	see := func(analysed *messages.RunAnalysed) {
		analysed.Run = &messages.RunFinished{Request: &messages.RunRequested{Program: &messages.Program{}}}
		for _, event := range l.Decide(analysed) {
			l.Apply(event)
		}
	}
	crash := func(holds ...*messages.Hold) *messages.Crash {
		return &messages.Crash{Id: "c", Title: "BUG", Request: &messages.RunRequested{Schedule: &messages.Schedule{Holds: holds}}}
	}
	see(&messages.RunAnalysed{Races: []*messages.Race{race("r", 1, true)}})
	heldFirst := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_HELD_FIRST}
	see(&messages.RunAnalysed{Trial: &messages.Trial{Race: "r", Collided: true, Hold: heldFirst}})
	see(&messages.RunAnalysed{Trial: &messages.Trial{Race: "r", Collided: true, Failure: "BUG"}, Crash: crash(&messages.Hold{})})
	if got := analysis.Evidence(l.Races()[0]); got != "kernel-failure" {
		t.Errorf("after a crash in a trial, the evidence is %q", got)
	}
	see(&messages.RunAnalysed{Crash: crash()})
	if got := analysis.Evidence(l.Races()[0]); got != "" || len(l.Crashes()) != 1 {
		t.Errorf("after the same crash with no hold, the evidence is %q, and the crashes are %v", got, l.Crashes())
	}
}

func TestAStubbornPredictionRidesOnExploringRuns(t *testing.T) {
	w := world{config: scheduler.Config{Window: 2}}
	w.restart()
	for range 40 {
		w.step(t, 1)
	}
	ambushed := map[uint32]int{}
	for _, request := range w.requests {
		for _, hold := range request.Schedule.Holds {
			if request.Purpose() == messages.Explore {
				ambushed[hold.Pc]++
			}
		}
	}
	if len(ambushed) != 1 || ambushed[20] < 5 {
		t.Errorf("the holds of exploring runs: %v", ambushed)
	}
}

func TestASnapshotFoldsToTheStateOfItsJournal(t *testing.T) {
	for steps := 1; steps < 40; steps += 3 {
		whole := world{config: scheduler.Config{Window: 4, Seed: 7}}
		whole.restart()
		for range steps {
			whole.step(t, 1)
		}
		for run := range uint64(10_000) { // more than a snapshot keeps apart
			whole.append([]*messages.Event{{Change: &messages.Event_CoverageGrew{CoverageGrew: &messages.CoverageGrew{
				RunId: 1<<32 + run, Coverage: &messages.Coverage{Branches: []uint64{1<<32 + run}, Aliases: []uint64{run}},
			}}}})
		}
		short := world{config: whole.config, now: whole.now, journal: compact.Events(compact.Events(whole.journal))}
		if len(short.journal) > len(whole.journal)-1000 {
			t.Fatalf("%d events became %d", len(whole.journal), len(short.journal))
		}
		for _, w := range []*world{&whole, &short} {
			w.restart()
			w.requests = nil
			for range 10 {
				w.step(t, 1)
			}
		}
		if !slices.EqualFunc(whole.requests, short.requests, func(a, b *messages.RunRequested) bool { return proto.Equal(a, b) }) {
			t.Errorf("after %d steps, a restart from the snapshot asks for other runs", steps)
		}
		if fmt.Sprint(whole.merger.Len()) != fmt.Sprint(short.merger.Len()) {
			t.Errorf("after %d steps, the snapshot has other coverage", steps)
		}
	}
}

func TestAFindingIsMinimisedOnceInTheBackground(t *testing.T) {
	w := world{config: scheduler.Config{Window: 4, Seed: 7}}
	w.restart()
	for step := range 400 {
		if w.step(t, 2); step == 10 || step == 350 { // once while it is under way, and once after
			w.scheduler.Close()
			w.restart()
		}
	}
	var results []*messages.Minimised
	for _, event := range w.journal {
		if m := event.GetRaceMinimised(); m != nil {
			results = append(results, m)
		}
	}
	if len(results) != 1 || results[0].Id != "true" || len(results[0].Race.Program.Calls) != 2 || results[0].CallsBefore <= 2 {
		t.Errorf("got %v", results)
	}
}

func TestNoRunIDIsUsedTwiceThoughTheJournalIsLost(t *testing.T) {
	w := world{config: scheduler.Config{Window: 2, Repeats: 1000, Program: &messages.Program{}}}
	for range 2 {
		w.restart()
		for range 150 {
			w.step(t, 1)
		}
		w.journal, w.config.Spent = nil, w.requests[len(w.requests)-1].RunId+1
	}
	for i, request := range w.requests[1:] {
		if earlier := w.requests[i].RunId; request.RunId <= earlier {
			t.Fatalf("run %d comes after run %d", request.RunId, earlier)
		}
	}
}
