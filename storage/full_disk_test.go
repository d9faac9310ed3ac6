package storage_test

import (
	"context"
	"encoding/json"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func helperOf(t *testing.T, dir string) (pid int) {
	var helper struct{ PID int }
	text, err := os.ReadFile(filepath.Join(dir, "store", "endpoint.json"))
	check(t, err, json.Unmarshal(text, &helper))
	return helper.PID
}

// withFilesUpTo fails every write of a work folder's servers that would make a file larger, as a disk does that fills just then.
func withFilesUpTo(t *testing.T, dir string, size uint64, do func()) {
	var usual unix.Rlimit
	check(t, unix.Prlimit(helperOf(t, dir), unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, &usual))
	do()
	check(t, unix.Prlimit(helperOf(t, dir), unix.RLIMIT_FSIZE, &usual, nil))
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
	expect(t, store, "SELECT count() FROM system.detached_parts", "0")
}

func TestAnEventThatMissedTheDiskIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	judge(t, store, "first")
	record := func(note string) error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second) // a server that restarts may not answer
		defer cancel()
		return store.Record(ctx, messages.EveryCampaign, messages.TriageJournal, verdict(note))
	}
	withFilesUpTo(t, dir, 100_000, func() {
		if err := record(strings.Repeat("x", 200_000)); !storage.IsOutage(err) {
			t.Errorf("the append gives %v", err)
		}
	})
	eventually(t, "NATS takes events again", func() bool { return record("second") == nil })
	store.Close()
	expectVerdicts(t, open(t, dir), "first", "second")
}

func TestACommandOnAFullDiskLeavesTheFolderUsable(t *testing.T) {
	d := newDisk(t)
	dir, filler := filepath.Join(d.mountPoint, "work"), filepath.Join(d.mountPoint, "filler")
	store := open(t, dir)
	judge(t, store, "kept")
	store.Close()
	if err := os.WriteFile(filler, make([]byte, diskSize), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	_, err := storage.Open(t.Context(), options(t, dir))
	expectError(t, err, "is full", "make room")
	if hasHelper(dir) {
		t.Error("a helper is left")
	}
	check(t, os.Remove(filler))
	expectVerdicts(t, open(t, dir), "kept")
}

func hasHelper(dir string) bool {
	lock := flock.New(filepath.Join(dir, "store", "helper.lock"))
	defer lock.Close()
	free, _ := lock.TryRLock()
	return !free
}

func TestAHelperThatCannotStartEndsWithItsClient(t *testing.T) {
	dir := t.TempDir()
	open(t, dir).Close()
	// Nobody ever writes to this pipe, so the helper hangs as it reads it.
	secret := filepath.Join(dir, "store", "credentials", "writer")
	check(t, os.Remove(secret), unix.Mkfifo(secret, 0o600))
	ctx, cancel := context.WithCancel(t.Context())
	ended := make(chan error)
	go func() {
		_, err := storage.Open(ctx, options(t, dir))
		ended <- err
	}()
	eventually(t, "the helper runs", func() bool { return hasHelper(dir) })
	cancel()
	if err := <-ended; !errors.Is(err, context.Canceled) || hasHelper(dir) {
		t.Errorf("got %v, and a helper is left: %v", err, hasHelper(dir))
	}
}
