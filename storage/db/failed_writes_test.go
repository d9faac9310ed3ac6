package db_test

import (
	"testing"

	"github.com/fsrace/fsrace/storage/outage"
)

func TestAnInsertThatMissedTheDiskIsAnOutageAndCanBeRepeated(t *testing.T) {
	const records = 100_000
	dir := t.TempDir()
	store := open(t, dir)
	check(t, store.DB.ArchiveTrace(t.Context(), campaign, 1, noise(records), false))
	withFilesUpTo(t, dir, 100_000, func() {
		if err := store.DB.ArchiveTrace(t.Context(), campaign, 2, noise(records), false); !outage.Is(err) {
			t.Errorf("the insert gives %v", err)
		}
	})
	check(t, store.DB.ArchiveTrace(t.Context(), campaign, 2, noise(records), false))
	expectTraces(t, store, records, 1, 2)
}

func TestAMergeThatMissedTheDiskIsUndone(t *testing.T) {
	const records = 100_000
	dir := t.TempDir()
	store := open(t, dir)
	writer := asWriter(t, store)
	check(t, store.DB.ArchiveTrace(t.Context(), campaign, 1, noise(records), false),
		store.DB.ArchiveTrace(t.Context(), campaign, 2, noise(records), false))
	withFilesUpTo(t, dir, 100_000, func() { t.Log(writer.Exec(t.Context(), "OPTIMIZE TABLE traces FINAL")) })
	if err := store.DB.EnsureTrace(t.Context(), campaign, 3, noise(records), false); !outage.Is(err) {
		t.Errorf("the next insert gives %v", err)
	}
	check(t, store.DB.EnsureTrace(t.Context(), campaign, 3, noise(records), false))
	expectTraces(t, store, records, 1, 2, 3)
	expect(t, store, "SELECT count() FROM records", "300000")
	expect(t, store, "SELECT count() FROM system.detached_parts", "0")
}
