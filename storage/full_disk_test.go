package storage_test

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage"
)

// withFilesUpTo fails every write of a work folder's servers that would make a file larger, as a disk does that fills just then.
func withFilesUpTo(t *testing.T, dir string, size uint64, do func()) {
	var helper struct{ PID int }
	text, err := os.ReadFile(filepath.Join(dir, "store", "endpoint.json"))
	check(t, err, json.Unmarshal(text, &helper))
	var usual unix.Rlimit
	check(t, unix.Prlimit(helper.PID, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, &usual))
	do()
	check(t, unix.Prlimit(helper.PID, unix.RLIMIT_FSIZE, &usual, nil))
}

func expectTraces(t *testing.T, store *storage.Store, records int, runs ...uint64) {
	t.Helper()
	for _, run := range runs {
		if got, err := store.ArchivedTrace(t.Context(), campaign, run); err != nil || !slices.Equal(got, noise(records)) {
			t.Errorf("run %d has %d of its %d records: %v", run, len(got), records, err)
		}
	}
}

func TestAnInsertThatMissedTheDiskIsAnOutageAndCanBeRepeated(t *testing.T) {
	const records = 100_000
	dir := t.TempDir()
	store := open(t, dir)
	check(t, store.ArchiveTrace(t.Context(), campaign, 1, noise(records), false))
	withFilesUpTo(t, dir, 100_000, func() {
		if err := store.ArchiveTrace(t.Context(), campaign, 2, noise(records), false); !storage.IsOutage(err) {
			t.Errorf("the insert gives %v", err)
		}
	})
	check(t, store.ArchiveTrace(t.Context(), campaign, 2, noise(records), false))
	expectTraces(t, store, records, 1, 2)
}

func TestAMergeThatMissedTheDiskIsUndone(t *testing.T) {
	const records = 100_000
	dir := t.TempDir()
	store := open(t, dir)
	writer := asWriter(t, store)
	check(t, store.ArchiveTrace(t.Context(), campaign, 1, noise(records), false), store.ArchiveTrace(t.Context(), campaign, 2, noise(records), false))
	withFilesUpTo(t, dir, 100_000, func() { t.Log(writer.Exec(t.Context(), "OPTIMIZE TABLE traces FINAL")) })
	if err := store.EnsureTrace(t.Context(), campaign, 3, noise(records), false); !storage.IsOutage(err) {
		t.Errorf("the next insert gives %v", err)
	}
	check(t, store.EnsureTrace(t.Context(), campaign, 3, noise(records), false))
	expectTraces(t, store, records, 1, 2, 3)
	expect(t, store, "SELECT count() FROM records", "300000")
}
