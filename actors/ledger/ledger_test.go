package ledger_test

import (
	"reflect"
	"slices"
	"sync"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages"
)

// The folds of a resumed campaign share the events that were read at its start.
func TestAFoldLeavesItsEventsAsTheyAre(t *testing.T) {
	race := &messages.Race{Id: "r", Confirmed: true, Lines: "1 2", First: &messages.Side{}, Second: &messages.Side{}}
	event := &messages.Event{Change: &messages.Event_RaceConfirmed{RaceConfirmed: race}}
	var folds sync.WaitGroup
	for range 2 {
		folds.Go(func() {
			var l ledger.Ledger
			l.Apply(event)
			if got := l.Findings()[0].Race; got.Id != "r" || !slices.Equal(got.CollidedLines, []string{race.Lines}) {
				t.Errorf("got %v", got)
			}
		})
	}
	folds.Wait()
	if race.CollidedLines != nil {
		t.Errorf("the journal's race is now %v", race)
	}
}

func TestMain(m *testing.M) { actortest.Main(m) }

func runWith(run uint64, findings ...*messages.Finding) *messages.RunAnalysed {
	analysed := &messages.RunAnalysed{Run: actortest.Finished(run, nil)}
	for _, f := range findings {
		analysed.AddFinding(f)
		analysed.Run.Request.Schedule = f.Schedule
	}
	return analysed
}

// see returns what it has recorded of a run.
func see(l *ledger.Ledger, analysed *messages.RunAnalysed) []*messages.Event {
	events := l.Decide(analysed)
	for _, event := range events {
		l.Apply(event)
	}
	return events
}

func raceOf(id string, confirmed bool, hiddenBy string) *messages.Finding {
	r := actortest.Race(id, 1, confirmed)
	r.HiddenBy = hiddenBy
	return r.AsFinding()
}

func TestEachFindingIsCountedOnceByTheMostThatItHasComeTo(t *testing.T) {
	var l ledger.Ledger
	candidate := actortest.Leak("l")
	candidate.Confirmed = false
	crash, both := finding.Census{"crash": 1}, finding.Census{"crash": 1, "leak": 1}
	for run, c := range []struct {
		seen *messages.Finding
		want ledger.Counts
	}{
		{raceOf("a", false, "same-value"), ledger.Counts{}},
		{raceOf("a", false, ""), ledger.Counts{Predicted: 1}},
		{raceOf("b", false, ""), ledger.Counts{Predicted: 2}},
		{raceOf("a", true, ""), ledger.Counts{Predicted: 1, Races: 1}},
		{raceOf("a", true, "same-value"), ledger.Counts{Predicted: 1, Races: 1}},
		{raceOf("b", true, "same-value"), ledger.Counts{Races: 1}},
		{actortest.Crash("c", &messages.Hold{}), ledger.Counts{Races: 1, Harm: 1, HarmByKind: crash}},
		{actortest.Crash("c"), ledger.Counts{Races: 1, Harm: 1, HarmByKind: crash}},
		{candidate, ledger.Counts{Races: 1, Harm: 1, HarmByKind: crash}},
		{actortest.Leak("l"), ledger.Counts{Races: 1, Harm: 2, HarmByKind: both}},
	} {
		see(&l, runWith(uint64(run), c.seen))
		if got := l.Counts(); !reflect.DeepEqual(got, c.want) {
			t.Errorf("after run %d: got %+v, want %+v", run, got, c.want)
		}
	}
	if len(l.Findings()) != 4 || len(l.Shown()) != 3 {
		t.Errorf("%d findings, of which %d are shown", len(l.Findings()), len(l.Shown()))
	}
}

func TestHarmIsRecordedOnceAndAgainWhenItNeedsNoHold(t *testing.T) {
	held := &messages.Schedule{Holds: []*messages.Hold{{}}}
	for _, harm := range []*messages.Finding{actortest.Crash("c"), actortest.Leak("l")} {
		var l ledger.Ledger
		var recorded []uint64
		for run, schedule := range []*messages.Schedule{held, held, {}, {}, held} {
			f := proto.CloneOf(harm)
			f.Schedule = schedule
			for _, event := range see(&l, runWith(uint64(run), f)) {
				recorded = append(recorded, event.Finding().RunId)
				if (event.GetFindingSeen() == nil) != (harm.Kind == messages.KindCrash) {
					t.Errorf("a %s is recorded as %v", harm.Kind, event)
				}
			}
		}
		if !slices.Equal(recorded, []uint64{0, 2}) || !l.Happened(harm.Id) {
			t.Errorf("a %s is recorded in the runs %v", harm.Kind, recorded)
		}
	}
}

func TestAFewPredictionsAreKeptSomeWayApart(t *testing.T) {
	var l ledger.Ledger
	var recorded []uint64
	for run := uint64(0); run < 3000; run += 50 {
		for _, event := range see(&l, runWith(run, raceOf("r", false, ""))) {
			recorded = append(recorded, event.Finding().RunId)
		}
	}
	if !slices.Equal(recorded, []uint64{0, 150, 450, 900}) || !l.Knows("r") || l.Happened("r") {
		t.Errorf("it is recorded in the runs %v", recorded)
	}
}

func TestBetterEvidenceTakesARacesPlace(t *testing.T) {
	var l ledger.Ledger
	for run, c := range []struct{ hiddenBy, evidence, want string }{
		{"same-value", "", ""},
		{"", "pointer", "pointer"},
		{"", "lost-update", "lost-update"},
		{"", "pointer", "lost-update"},
		{"data_race", "use-after-free", "lost-update"},
	} {
		seen := raceOf("r", true, c.hiddenBy).Race
		if c.evidence != "" {
			seen.Evidence = []*messages.Evidence{{Kind: c.evidence}}
		}
		see(&l, runWith(uint64(run), seen.AsFinding()))
		if got := l.Findings(); len(got) != 1 || finding.Telling(got[0].Evidence) != c.want {
			t.Fatalf("after run %d: %v", run, got)
		}
	}
}

func TestACrashThatNeedsNoHoldIsNoEvidence(t *testing.T) {
	var l ledger.Ledger
	evidence := func() string {
		findings := l.Findings()
		i := slices.IndexFunc(findings, func(f *messages.Finding) bool { return f.Id == "r" })
		return finding.Telling(findings[i].Evidence)
	}
	see(&l, runWith(0, raceOf("r", true, "")))
	provoked := actortest.Crash("c", &messages.Hold{})
	harmless, fatal := runWith(1), runWith(2, provoked)
	heldFirst := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_HELD_FIRST}
	harmless.Trial = &messages.Trial{Race: "r", Collided: true, Hold: heldFirst}
	fatal.Trial = &messages.Trial{Race: "r", Collided: true, Failure: provoked.Title}
	see(&l, harmless)
	see(&l, fatal)
	if got := evidence(); got != finding.KernelFailure {
		t.Errorf("after a crash in a trial, the evidence is %q", got)
	}
	see(&l, runWith(3, actortest.Crash("c")))
	if got := evidence(); got != "" || len(l.Findings()) != 2 {
		t.Errorf("after the same crash with no hold, the evidence is %q, and the findings are %v", got, l.Findings())
	}
}

func TestTheActorJournalsNewsOnceThoughItIsStartedAgain(t *testing.T) {
	store, campaign := actortest.Store(), actortest.NewCampaign()
	held := actortest.Must(lease.Take(t.Context(), store, campaign))
	defer held.Release()
	queue := actortest.Must(queues.Open(t.Context(), store.Bus, campaign.Id, queues.Ledger))[queues.Ledger]
	config := ledger.Config{Queue: queue, Journal: store.Bus.Prefix(campaign.Id, messages.LedgerJournal), Lease: held}
	for run := range uint64(2) {
		parent := actortest.Spawn(t, config.New)
		if got := actortest.Hear[ledger.Counts](t, parent); got.Harm != int(run) {
			t.Errorf("start %d has %+v", run, got)
		}
		actortest.Publish(t, store.Bus, campaign.Id, messages.Analysed, run, runWith(run, actortest.Leak("l")))
		if got := actortest.Hear[ledger.Counts](t, parent); got.Harm != 1 {
			t.Errorf("run %d leaves %+v", run, got)
		}
		parent.Stop()
	}
	events := actortest.Events(t, store.Bus, campaign.Id, messages.LedgerJournal)
	if len(events) != 3 || events[1].GetFindingSeen().GetId() != "l" || events[2].GetTakenOver() == nil {
		t.Errorf("the journal has %v", events)
	}
}
