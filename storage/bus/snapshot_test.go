package bus_test

import (
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

func TestARestoredJournalGoesOnFromItsSnapshot(t *testing.T) {
	b := connect(t)
	var seen []uint64
	journal := func() *bus.Journal {
		seen = nil
		return b.Journal(campaign, messages.SchedulerJournal, func(e *messages.Event) {
			seen = append(seen, e.GetRunsReserved().Limit)
		})
	}
	writer := journal()
	check(t, writer.Append(t.Context(), reserved(1), reserved(2), reserved(3)))
	keepLast := func(events []*messages.Event) []*messages.Event { return events[2:] }
	check(t, b.Snapshot(t.Context(), campaign, messages.SchedulerJournal, keepLast))
	check(t, writer.Append(t.Context(), reserved(4)))
	if behind, err := b.SinceSnapshot(t.Context(), campaign, messages.SchedulerJournal); behind != 1 {
		t.Errorf("the snapshot is %d behind: %v", behind, err)
	}
	restored := journal()
	check(t, restored.Restore(t.Context()), restored.Append(t.Context(), reserved(5)))
	if !slices.Equal(seen, []uint64{3, 4, 5}) {
		t.Errorf("a restore sees %v", seen)
	}
	check(t, journal().CatchUp(t.Context()))
	if !slices.Equal(seen, []uint64{1, 2, 3, 4, 5}) {
		t.Errorf("the journal holds %v", seen)
	}
}

func TestASnapshotKeepsEventsOfEveryKindWhole(t *testing.T) {
	ctx := t.Context()
	b := connect(t)
	stack := []*messages.Frame{{Function: "inner", Line: 1}, {Function: "outer", Line: 2}}
	program := &messages.Program{Calls: []*messages.Call{{Name: "fsync"}}}
	side := &messages.Side{Stack: stack, Locks: []*messages.HeldLock{{Name: "a", TakenAt: stack[1]}, {Name: "b"}}}
	race := &messages.Race{Id: "race", Program: program, First: side, Second: side}
	deadlock := &messages.Finding{
		Id: "deadlock", Kind: "deadlock", Program: program, Backtraces: []*messages.Backtrace{{Frames: stack}},
	}
	learning := &messages.Learning{Sweeps: map[string]*messages.SweepCount{"race": {Seen: 2}}}
	events := []*messages.Event{
		race.AsFinding().Event(),
		deadlock.Event(),
		{Change: &messages.Event_LearningSaved{LearningSaved: learning}},
		{Change: &messages.Event_RaceMinimised{RaceMinimised: &messages.Minimised{Finding: deadlock}}},
		{Change: &messages.Event_RaceMinimised{RaceMinimised: &messages.Minimised{Race: race}}},
		{Change: &messages.Event_RaceConfirmed{RaceConfirmed: race}},
	}
	// The first event is left out of the snapshot, so that a restore from the journal alone would show.
	writer := b.Journal(campaign, messages.LedgerJournal, func(*messages.Event) {})
	check(t, writer.Append(ctx, reserved(1)), writer.Append(ctx, events...))
	dropFirst := func(all []*messages.Event) []*messages.Event { return all[1:] }
	check(t, b.Snapshot(ctx, campaign, messages.LedgerJournal, dropFirst))

	var restored []*messages.Event
	collect := func(event *messages.Event) { restored = append(restored, event) }
	check(t, b.Journal(campaign, messages.LedgerJournal, collect).Restore(ctx))
	if !slices.EqualFunc(restored, events, func(x, y *messages.Event) bool { return proto.Equal(x, y) }) {
		t.Errorf("a restore sees\n%v, want\n%v", restored, events)
	}
}
