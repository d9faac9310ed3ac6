package scheduler_test

import (
	"cmp"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/merger"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

// A world is the three single writers around a guest that follows a script.
type world struct {
	scheduler.Settings
	window  int
	spent   uint64
	crashes bool // the guest does, in every exploring run

	journal   []*messages.Event
	scheduler *scheduler.Scheduler
	ledger    ledger.Ledger
	merger    merger.Merger
	now       time.Time
	requests  []*messages.RunRequested
}

var racesAlone = evolve.Policy{Without: []evolve.Feature{evolve.Intrusion}}

// newWorld returns one that seeks data races alone.
func newWorld(t *testing.T, window int, settings scheduler.Settings) *world {
	settings.Policy = racesAlone
	return newWholeWorld(t, window, settings)
}

func newWholeWorld(t *testing.T, window int, settings scheduler.Settings) *world {
	settings.Campaign, settings.Sites = cmp.Or(settings.Campaign, &messages.Campaign{}), actortest.Sites()
	w := &world{Settings: settings, window: window}
	w.restart()
	t.Cleanup(func() { w.scheduler.Close() })
	return w
}

func oneProgram(repeats int) scheduler.Settings {
	return scheduler.Settings{Campaign: &messages.Campaign{Program: actortest.ThreeCalls()}, Repeats: repeats}
}

func workload(maxRecords uint64) scheduler.Settings {
	campaign := &messages.Campaign{Program: corpus.Workload(), Workload: "hash"}
	return scheduler.Settings{Campaign: campaign, Repeats: 4, MaxRecords: maxRecords}
}

func (w *world) restart() {
	if w.scheduler != nil {
		w.scheduler.Close()
	}
	w.scheduler, w.ledger, w.merger = actortest.Must(scheduler.New(w.Settings)), ledger.Ledger{}, merger.Merger{}
	events := w.journal
	w.journal = nil
	w.append(events...)
	w.scheduler.Resume(w.spent)
}

func (w *world) append(events ...*messages.Event) {
	for _, event := range events {
		w.journal = append(w.journal, event)
		w.scheduler.Apply(event)
		w.ledger.Apply(event)
		w.merger.Apply(event)
	}
}

func (w *world) setAside(run uint64) {
	w.append(&messages.Event{Change: &messages.Event_SetAside{SetAside: &messages.SetAside{RunId: run}}})
}

func holdsAt(request *messages.RunRequested, pc uint32) bool {
	return messages.HoldsAt(request.Schedule.GetHolds(), pc)
}

// guest predicts two races in every run. The first collides when it is held, and the second never does.
// As a quarry, it collides in any program of two calls or more. A workload has three windows.
func (w *world) guest(request *messages.RunRequested) *messages.RunAnalysed {
	window := &messages.Window{Continues: request.Schedule.GetWindow() < 2}
	analysed := &messages.RunAnalysed{
		Run:     &messages.RunFinished{Request: request, Outcome: messages.Outcome_OUTCOME_COMPLETE, Window: window},
		Results: make([]int64, len(request.Program.Calls)), Trial: request.Trial,
		Coverage: &messages.Coverage{Branches: []uint64{request.RunId / 8}},
		Races: []*messages.Race{
			actortest.Race("true", 10, holdsAt(request, 10)), actortest.Race("false", 20, false),
		},
		Leads: &messages.Leads{Credits: []*messages.Credit{{Call: 2, Branches: 1}}},
	}
	if request.Goal == messages.Goal_GOAL_SCOUT {
		park := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: 30}
		analysed.Leads.Gaps = []*messages.Gap{{Id: 1, Park: park}}
	}
	switch {
	case request.Quarry.GetKind() == messages.KindCrash && len(request.Program.Calls) >= 1:
		analysed.Sighting = &messages.Sighting{Finding: actortest.Crash("crash")}
	case request.Quarry != nil && len(request.Program.Calls) >= 2:
		analysed.Sighting = &messages.Sighting{Collision: actortest.Race("true", 10, true)}
	case w.crashes && request.Purpose() == messages.Explore:
		analysed.AddFinding(actortest.Crash("crash"))
	}
	return analysed
}

func (w *world) plan() []*messages.RunRequested {
	w.now = w.now.Add(time.Second)
	w.append(w.scheduler.Expire(w.now)...)
	w.append(w.scheduler.Reserve(w.window)...)
	requests := w.scheduler.Plan(w.window, w.now)
	w.requests = append(w.requests, requests...)
	return requests
}

// answer delivers a run's events some times over.
func (w *world) answer(t *testing.T, request *messages.RunRequested, deliveries int) {
	var first *messages.RunJudged
	for range deliveries {
		analysed := w.guest(request)
		w.append(w.ledger.Decide(analysed)...)
		w.append(w.merger.Decide(analysed)...)
		judged := w.merger.Judge(analysed)
		if first != nil && !proto.Equal(judged, first) {
			t.Fatalf("run %d is judged %v, and then %v", request.RunId, first, judged)
		}
		first = proto.CloneOf(judged)
		w.append(w.scheduler.Learn(judged, w.now)...)
	}
}

// steps fills the window n times, and answers each run.
func (w *world) steps(t *testing.T, n, deliveries int) {
	for range n {
		for _, request := range w.plan() {
			w.answer(t, request, deliveries)
		}
	}
}

func (w *world) finish(t *testing.T, deliveries int) {
	for range 500 {
		if w.scheduler.Done() {
			return
		}
		w.steps(t, 1, deliveries)
	}
	t.Fatal("it does not end")
}

func (w *world) minimised() (results []*messages.Minimised) {
	for _, event := range w.journal {
		if m := event.GetRaceMinimised(); m != nil {
			results = append(results, m)
		}
	}
	return results
}

// goals counts the requests so far.
func (w *world) goals() map[messages.Goal]int {
	counts := map[messages.Goal]int{}
	for _, request := range w.requests {
		counts[request.Goal]++
	}
	return counts
}

func equal[M proto.Message](a, b []M) bool {
	return slices.EqualFunc(a, b, func(a, b M) bool { return proto.Equal(a, b) })
}
