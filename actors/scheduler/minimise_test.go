package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/messages"
)

func TestAFindingIsMinimisedOnceInTheBackground(t *testing.T) {
	w := newWorld(t, 4, scheduler.Settings{Seed: 7})
	for _, steps := range []int{10, 340, 50} { // it restarts once while that is under way, and once after
		w.steps(t, steps, 2)
		w.restart()
	}
	got := w.minimised()
	if len(got) != 1 || got[0].Id != "true" || len(got[0].Race.Program.Calls) != 2 || got[0].CallsBefore <= 2 {
		t.Errorf("got %v", got)
	}
}

func TestHarmIsMinimisedBeforeARace(t *testing.T) {
	w := newWorld(t, 4, scheduler.Settings{Seed: 7})
	w.append(actortest.Race("true", 10, true).AsFinding().Event(), actortest.Crash("crash").Event())
	w.steps(t, 100, 1)
	first := slices.IndexFunc(w.requests, func(r *messages.RunRequested) bool { return r.Quarry != nil })
	if kind := w.requests[first].Quarry.FindingKind(); kind != messages.KindCrash || len(w.minimised()) != 2 {
		t.Errorf("it begins with a %s, and comes to %v", kind, w.minimised())
	}
}

func TestOneProgramIsDoneOnceItsHarmIsMinimised(t *testing.T) {
	w := newWorld(t, 2, oneProgram(2))
	w.crashes = true
	w.finish(t, 1)
	got := w.minimised()
	if len(got) != 1 || got[0].Id != "crash" || len(got[0].Smallest().Program.Calls) != 1 {
		t.Errorf("got %v", got)
	}
}

func TestAMinimisationWhoseLastRunIsLostKeepsItsResult(t *testing.T) {
	for name, lose := range map[string]func(*world, uint64){
		"unanswered": func(w *world, _ uint64) { w.now = w.now.Add(time.Hour) },
		"set aside":  (*world).setAside,
	} {
		w := newWorld(t, 1, oneProgram(0))
		w.append(actortest.Crash("crash").Event())
		for !w.scheduler.Done() && len(w.requests) < 5000 {
			for _, request := range w.plan() {
				lose(w, request.RunId)
			}
		}
		if len(w.minimised()) != 1 {
			t.Errorf("after %d runs that were %s, the results are %v", len(w.requests), name, w.minimised())
		}
	}
}
