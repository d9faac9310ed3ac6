package scheduler_test

import (
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/internal/scheduler"
	"github.com/fsrace/fsrace/messages"
)

func TestAMinimisationWhoseLastRunIsLostKeepsItsResult(t *testing.T) {
	w := world{config: scheduler.Config{Window: 1, Seed: 7}}
	w.restart()
	defer w.scheduler.Close()
	for !slices.ContainsFunc(w.journal, func(e *messages.Event) bool { return e.GetRaceConfirmed() != nil }) {
		w.step(t, 1)
	}
	for range 5000 {
		w.now = w.now.Add(time.Hour) // so the run in flight is given up
		w.append(w.scheduler.Reserve())
		for _, request := range w.scheduler.Plan(w.now) {
			if request.Quarry != nil {
				continue
			}
			events := w.scheduler.Settle(w.merger.Judge(guest(request)), w.now)
			if slices.ContainsFunc(events, func(e *messages.Event) bool { return e.GetRaceMinimised() != nil }) {
				return
			}
			w.append(events)
		}
	}
	t.Error("the race has no result")
}
