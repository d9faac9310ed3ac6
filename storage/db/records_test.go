package db_test

import (
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
)

func TestStoringTwiceStoresOnce(t *testing.T) {
	store := open(t, t.TempDir())
	stats := []*messages.SiteStat{
		{Pc: 1, Field: "it's.a\\field", Writes: true, Locks: []string{"a", "b (shared)"}, Count: 5},
		{Pc: 2, Count: 1},
	}
	for _, run := range []uint64{1, 1, 2} {
		check(t, storeTrace(t, store, run, noise(100), false),
			store.DB.PutSiteStats(t.Context(), campaign, run, stats))
	}
	expect(t, store, "SELECT count() FROM records", "200")
	got, err := store.DB.SiteStats(t.Context(), campaign, stats[0].Field)
	check(t, err)
	if len(got) != 1 || got[0].Count != 10 || strings.Join(got[0].Locks, "+") != "a+b (shared)" {
		t.Errorf("got %v", got)
	}
}

func TestTracesThatWereStoredAsRowsStayWhole(t *testing.T) {
	dir := t.TempDir()
	old := noise(1000)
	t.Run("schema 5", func(t *testing.T) {
		store := open(t, dir)
		check(t, storeTrace(t, store, 1000, old, false),
			storeTrace(t, store, 2000, old, true))
		conn := asWriter(t, store)
		for _, statement := range []string{
			"INSERT INTO record_rows SELECT * FROM records",
			"DROP VIEW records", "DROP VIEW traced_runs", "DROP TABLE traces",
			"RENAME TABLE record_rows TO records",
			"INSERT INTO run_log (campaign, run_id) SELECT campaign, run_id FROM run_log", // with no batch
			"DELETE FROM goose_db_version WHERE version_id > 5",
		} {
			check(t, conn.Exec(t.Context(), statement))
		}
	})
	store := open(t, dir)
	check(t, storeTrace(t, store, 1, old, false))
	for _, run := range []uint64{1, 1000, 2000} {
		got, err := store.DB.ArchivedTrace(t.Context(), campaign, run)
		if err != nil || !slices.Equal(got, old) {
			t.Errorf("run %d has %d records (%v)", run, len(got), err)
		}
	}
	for _, left := range []string{"[1,2000]", "[2000]"} { // the budget takes the old table's first
		storagetest.EvictOldest(t, store)
		expect(t, store, "SELECT arraySort(groupUniqArray(run_id)) FROM records", left)
	}
}

func TestOnlyTheBatchThatARunNamesCounts(t *testing.T) {
	store := open(t, t.TempDir())
	// The second batch is large enough for a wide part, and has two partitions.
	lost, err := store.DB.PutTraces(t.Context(), campaign, db.Trace{Run: 1, Records: noise(7)})
	check(t, err)
	batch, err := store.DB.PutTraces(t.Context(), campaign,
		db.Trace{Run: 3, Records: noise(400_000)}, db.Trace{Run: 4}, db.Trace{Run: 1, Records: noise(100)},
		db.Trace{Run: 2, Records: noise(10), Evidence: true}, db.Trace{Run: 5, Records: noise(1)})
	check(t, err)
	expect(t, store, "SELECT count() FROM records", "0")
	for run := range uint64(4) {
		check(t, storagetest.StoreRun(t, store, 1+run, batch))
	}
	if lost == batch {
		t.Error("two batches have one number")
	}
	for run, records := range map[uint64]int{1: 100, 2: 10, 3: 400_000, 4: 0, 5: 0} {
		expectTraces(t, store, records, run)
	}
	expect(t, store, "SELECT run_id, evidence FROM traced_runs ORDER BY run_id", "1\tfalse\n2\ttrue\n3\tfalse")
}

func TestWhatTheTracesOfABatchShareIsStoredOnce(t *testing.T) {
	const runs, records = 10, 100_000
	store := open(t, t.TempDir())
	check(t, storeTrace(t, store, 0, noise(records), false))
	var traces []db.Trace
	for run := range uint64(runs) {
		traces = append(traces, db.Trace{Run: 1 + run, Records: noise(records)})
	}
	_, err := store.DB.PutTraces(t.Context(), campaign, traces...)
	check(t, err)
	expect(t, store, "SELECT max(bytes_on_disk) < 2 * min(bytes_on_disk) FROM system.parts WHERE table = 'traces'", "1")
}

func TestTheBudgetKeepsATraceThatBecameEvidence(t *testing.T) {
	store := open(t, t.TempDir())
	for _, run := range []uint64{0, 1000, 2000, 3000} {
		check(t, storeTrace(t, store, run, noise(100), false))
	}
	race := &messages.Race{Id: "race", Confirmed: true, RunId: 1000}
	shown := &messages.Finding{Id: "shown", Kind: "deadlock", Confirmed: true, RunId: 2000}
	predicted := &messages.Finding{Id: "predicted", Kind: "deadlock", RunId: 3000}
	project(t, store, campaign, race.AsFinding().Event(), shown.Event(), predicted.Event())
	_, err := store.DB.Evict(t.Context(), 1<<40)
	check(t, err)
	expect(t, store, "SELECT arraySort(groupUniqArray(run_id)) FROM records", "[1000,2000]")
}

func TestAScanHoldsOneTraceAtATime(t *testing.T) {
	store := open(t, t.TempDir())
	for run := range uint64(20) {
		check(t, storeTrace(t, store, run, noise(500_000), false))
	}
	check(t, asWriter(t, store).Exec(t.Context(), "OPTIMIZE TABLE traces FINAL"))
	const scan = "SELECT countIf(addr + pc + size + context + seq >= 0) FROM records "
	expect(t, store, scan+"SETTINGS max_threads = 1, max_memory_usage = 200000000", "10000000")
	expect(t, store, scan+"WHERE run_id = 7 SETTINGS max_bytes_to_read = 15000000", "500000")
}
