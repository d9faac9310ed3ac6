package storage_test

import (
	"context"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/outage"
)

func TestAnEventThatMissedTheDiskIsNoDamage(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	judge(t, store, "first")
	record := func(note string) error {
		ctx, cancel := context.WithTimeout(t.Context(), 3*time.Second) // a server that restarts may not answer
		defer cancel()
		return store.Bus.Record(ctx, messages.EveryCampaign, messages.TriageJournal, verdict(note))
	}
	withFilesUpTo(t, dir, 100_000, func() {
		if err := record(strings.Repeat("x", 200_000)); !outage.Is(err) {
			t.Errorf("the append gives %v", err)
		}
	})
	eventually(t, "NATS takes events again", func() bool { return record("second") == nil })
	store.Close()
	expectVerdicts(t, open(t, dir), "first", "second")
}

func TestACommandOnAFullDiskLeavesTheFolderUsable(t *testing.T) {
	d := newDisk(t)
	dir := filepath.Join(d.mountPoint, "work")
	filler := filepath.Join(d.mountPoint, "filler")
	store := open(t, dir)
	judge(t, store, "kept")
	store.Close()
	if err := os.WriteFile(filler, make([]byte, diskSize), 0o600); !errors.Is(err, unix.ENOSPC) {
		t.Fatalf("the disk is not full: %v", err)
	}
	_, err := storage.Open(t.Context(), options(t, dir))
	expectError(t, err, "is full", "make room")
	if serverRuns(dir) {
		t.Error("a server process is left")
	}
	check(t, os.Remove(filler))
	expectVerdicts(t, open(t, dir), "kept")
}
