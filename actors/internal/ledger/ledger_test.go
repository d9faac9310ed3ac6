package ledger_test

import (
	"slices"
	"sync"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/ledger"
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
			if got := l.Races()[0]; got.Id != "r" || !slices.Equal(got.CollidedLines, []string{race.Lines}) {
				t.Errorf("got %v", got)
			}
		})
	}
	folds.Wait()
	if race.CollidedLines != nil {
		t.Errorf("the journal's race is now %v", race)
	}
}
