package scheduler_test

import (
	"fmt"
	"math/rand/v2"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/actors/upkeep"
	"github.com/fsrace/fsrace/messages"
)

func TestRestartsLoseNothingAndReuseNoRunID(t *testing.T) {
	w, random := newWorld(t, 3, scheduler.Settings{}), rand.New(rand.NewPCG(1, 0))
	for range 40 {
		w.steps(t, 1+random.IntN(9), 1)
		before := w.scheduler.Progress().Seeds
		w.restart()
		if after := w.scheduler.Progress().Seeds; after != before {
			t.Fatalf("%d seeds became %d", before, after)
		}
	}
	w.checkRunIDs(t)
	if trials := w.goals()[messages.Goal_GOAL_TRIAL]; trials != 2 || w.scheduler.Progress().Seeds == 0 {
		t.Errorf("%d trials, and %+v", trials, w.scheduler.Progress())
	}
}

func (w *world) checkRunIDs(t *testing.T) {
	var last uint64
	for _, request := range w.requests {
		if request.RunId <= last {
			t.Fatalf("run %d comes after run %d", request.RunId, last)
		}
		last = request.RunId
	}
}

func TestNoRunIDIsUsedTwiceThoughTheJournalIsLost(t *testing.T) {
	w := newWorld(t, 2, oneProgram(1000))
	for range 2 {
		w.steps(t, 150, 1)
		w.journal, w.spent = nil, w.requests[len(w.requests)-1].RunId+1
		w.restart()
	}
	w.checkRunIDs(t)
}

func TestAWindowWiderThanAReservationSpendsOnlyReservedIDs(t *testing.T) {
	w := newWorld(t, 1000, oneProgram(5000))
	for range 3 {
		w.plan()
		w.restart()
	}
	w.checkRunIDs(t)
}

func TestWhatWasLearntSurvivesARestart(t *testing.T) {
	w := newWorld(t, 4, scheduler.Settings{})
	w.offer(chancesAt(1, 2))
	w.steps(t, 50, 1)
	saved := w.scheduler.Save()
	if len(saved.GetLearningSaved().Sweeps) != 2 {
		t.Fatalf("it saves %v", saved.GetLearningSaved().Sweeps)
	}
	w.restart()
	if proto.Equal(w.scheduler.Save().GetLearningSaved().Evolution, saved.GetLearningSaved().Evolution) {
		t.Fatal("the evolution has learnt nothing that its seeds do not say")
	}
	w.append(saved)
	w.restart()
	if !proto.Equal(w.scheduler.Save(), saved) {
		t.Error("it has other things to save after a restart")
	}
}

func TestASnapshotFoldsToTheStateOfItsJournal(t *testing.T) {
	for steps := 1; steps < 40; steps += 3 {
		whole, short := newWorld(t, 4, scheduler.Settings{Seed: 7}), newWorld(t, 4, scheduler.Settings{Seed: 7})
		for range steps {
			whole.steps(t, 1, 1)
			whole.append(whole.scheduler.Save())
		}
		for run := range uint64(10_000) { // more than a snapshot keeps apart
			grew := &messages.CoverageGrew{
				RunId:    1<<32 + run,
				Coverage: &messages.Coverage{Branches: []uint64{1<<32 + run}, Aliases: []uint64{run}},
			}
			whole.append(&messages.Event{Change: &messages.Event_CoverageGrew{CoverageGrew: grew}})
		}
		short.now, short.journal = whole.now, upkeep.Compact(upkeep.Compact(whole.journal))
		if len(short.journal) > len(whole.journal)-1000 {
			t.Fatalf("%d events became %d", len(whole.journal), len(short.journal))
		}
		for _, w := range []*world{whole, short} {
			w.restart()
			w.requests = nil
			w.steps(t, 10, 1)
		}
		if !equal(whole.requests, short.requests) {
			t.Errorf("after %d steps, a restart from the snapshot asks for other runs", steps)
		}
		if fmt.Sprint(whole.merger.Len()) != fmt.Sprint(short.merger.Len()) {
			t.Errorf("after %d steps, the snapshot has other coverage", steps)
		}
	}
}
