package verdict

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A Trail is what some runs have shown of a finding. Its zero value has seen none.
type Trail struct {
	Runs       int
	Recurrence *messages.Finding // with the program and the schedule that brought it about
	Predicted  bool
	Reached    [2]bool // each side of a race; of another kind, the first is its place
	Guards     []*messages.Guard
	Failure    string // the title of the first other way in which the kernel failed
}

// Add takes in one run.
func (t *Trail) Add(sighting *messages.Sighting) {
	t.Runs++
	t.Recurrence = cmp.Or(t.Recurrence, sighting.Recurrence())
	t.Predicted = t.Predicted || sighting.Predicted
	t.Failure = cmp.Or(t.Failure, sighting.Failure)
	for side, reached := range sighting.Reached[:min(len(sighting.Reached), len(t.Reached))] {
		t.Reached[side] = t.Reached[side] || reached
	}
	for _, guard := range sighting.Guards {
		if !slices.ContainsFunc(t.Guards, func(g *messages.Guard) bool { return proto.Equal(g, guard) }) {
			t.Guards = append(t.Guards, guard)
		}
	}
}
