package db_test

import (
	"testing"

	"github.com/fsrace/fsrace/storage/outage"
)

func TestAnInsertThatMissedTheDiskIsAnOutageAndCanBeRepeated(t *testing.T) {
	const records = 100_000
	dir := t.TempDir()
	store := open(t, dir)
	check(t, storeTrace(t, store, 1, noise(records), false))
	withFilesUpTo(t, dir, 100_000, func() {
		if err := storeTrace(t, store, 2, noise(records), false); !outage.Is(err) {
			t.Errorf("the insert gives %v", err)
		}
	})
	check(t, storeTrace(t, store, 2, noise(records), false))
	expectTraces(t, store, records, 1, 2)
}

func TestAMergeThatMissedTheDiskIsUndone(t *testing.T) {
	const records = 100_000
	dir := t.TempDir()
	store := open(t, dir)
	writer := asWriter(t, store)
	check(t, storeTrace(t, store, 1, noise(records), false),
		storeTrace(t, store, 2, noise(records), false))
	withFilesUpTo(t, dir, 100_000, func() { t.Log(writer.Exec(t.Context(), "OPTIMIZE TABLE traces FINAL")) })
	if err := storeTrace(t, store, 3, noise(records), false); !outage.Is(err) {
		t.Errorf("the next insert gives %v", err)
	}
	check(t, storeTrace(t, store, 3, noise(records), false))
	expectTraces(t, store, records, 1, 2, 3)
	expect(t, store, "SELECT count() FROM records", "300000")
	expect(t, store, "SELECT count() FROM system.detached_parts", "0")
}
