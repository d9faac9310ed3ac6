package storage_test

import (
	"errors"
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
)

func TestAJournalHasOneWriterAndOutlastsItsServers(t *testing.T) {
	dir := t.TempDir()
	applied := 0
	count := func(*messages.Event) { applied++ }
	t.Run("write", func(t *testing.T) {
		first := open(t, dir).Bus.Journal(campaign, messages.LedgerJournal, count)
		second := open(t, dir).Bus.Journal(campaign, messages.LedgerJournal, count)
		check(t, first.Append(t.Context(), &messages.Event{}, &messages.Event{}))
		if err := second.Append(t.Context(), &messages.Event{}); !errors.Is(err, bus.ErrOvertaken) {
			t.Errorf("a second writer gets %v", err)
		}
	})
	check(t, open(t, dir).Bus.Journal(campaign, messages.LedgerJournal, count).CatchUp(t.Context()))
	if applied != 4 {
		t.Errorf("two events were applied %d times, by their writer and a later reader", applied)
	}
}

func TestTheBudgetTakesOldTracesAndNeverEvidence(t *testing.T) {
	store := open(t, t.TempDir())
	big := noise(500_000) // 12 MB that do not compress
	for run := range uint64(4) {
		check(t, storeTrace(t, store, 1000*run, big, run == 0))
	}
	const runs = "SELECT arraySort(groupUniqArray(run_id)) FROM records"
	check(t, store.KeepWithin(t.Context(), 10*store.Usage()))
	expect(t, store, runs, "[0,1000,2000,3000]")
	check(t, store.KeepWithin(t.Context(), 2*(store.Usage()-5<<20))) // half of a small budget is headroom
	expect(t, store, runs, "[0,2000,3000]")
	if err := store.KeepWithin(t.Context(), 1<<20); !errors.Is(err, storage.ErrOverBudget) {
		t.Errorf("got %v", err)
	}
	expect(t, store, runs, "[0]")
}
