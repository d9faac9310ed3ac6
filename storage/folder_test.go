package storage_test

import (
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"syscall"
	"testing"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/internal/engine"
)

func TestACopyOpensHoweverItWasMade(t *testing.T) {
	original := filepath.Join(t.TempDir(), "work")
	store := open(t, original)
	fill(t, store)
	store.Close()
	for name, script := range map[string]string{
		"links followed": `cp -rL "$0" "$1"`,
		"files alone":    `mkdir "$1" && cd "$0" && find . -type f | tar -cT - | tar -xC "$1"`,
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "copy")
			run(t, "sh", "-c", script, original, dir)
			store := open(t, dir)
			expect(t, store, everything, whole)
			expectVerdicts(t, store, "first")
		})
	}
}

func TestAReadOnlyFolderCanBeRead(t *testing.T) {
	d := newDisk(t)
	temporary := t.TempDir()
	o := options(t, filepath.Join(d.mountPoint, "work"))
	store := openWith(t, o)
	fill(t, store)
	store.Close()
	d.remount("ro")
	t.Setenv("TMPDIR", temporary)

	if _, err := storage.Open(t.Context(), o); !errors.Is(err, storage.ErrReadOnly) {
		t.Errorf("a command that writes gets %v", err)
	}
	o.Create = false
	store = openWith(t, o)
	expect(t, store, everything, whole)
	expectTraces(t, store, 1000, 1)
	expectVerdicts(t, store, "first")
	err := store.Bus.Record(t.Context(), messages.EveryCampaign, messages.TriageJournal, verdict(""))
	if !errors.Is(err, storage.ErrReadOnly) {
		t.Errorf("a verdict gets %v", err)
	}
	store.Close()
	if left, _ := os.ReadDir(temporary); len(left) > 0 {
		t.Errorf("%v is left", left)
	}
}

// With this as its first argument, the test binary opens a work folder with a cache, and prints the error.
const openCommand = "__open"

func openIfAsked() {
	if len(os.Args) != 4 || os.Args[1] != openCommand {
		return
	}
	store, err := storage.Open(context.Background(), storage.Options{Dir: os.Args[2], Cache: os.Args[3], Create: true})
	if err != nil {
		fmt.Print(err)
		os.Exit(1)
	}
	store.Close()
	os.Exit(0)
}

func TestAFolderIsItsOwnersAgainAfterRootHasUsedIt(t *testing.T) {
	const nobody = 65534
	home := t.TempDir()
	dir := filepath.Join(home, "work")
	cache := filepath.Join(home, "cache")
	ours, _ := engine.Library(options(t, dir).Cache)
	theirs, _ := engine.Library(cache)
	check(t, os.Chmod(filepath.Dir(home), 0o755), os.Chown(home, nobody, nobody))
	check(t, os.MkdirAll(filepath.Dir(theirs), 0o755))
	check(t, os.WriteFile(theirs, nil, 0o644), unix.Mount(ours, theirs, "", unix.MS_BIND, ""))
	t.Cleanup(func() { check(t, unix.Unmount(theirs, unix.MNT_DETACH)) })
	asOwner := func() error {
		command := exec.Command("/proc/self/exe", openCommand, dir, cache)
		command.Dir = home
		command.SysProcAttr = &syscall.SysProcAttr{Credential: &syscall.Credential{Uid: nobody, Gid: nobody}}
		if out, err := command.CombinedOutput(); err != nil {
			return fmt.Errorf("%w: %s", err, out)
		}
		return nil
	}
	check(t, asOwner())
	store := open(t, dir)
	fill(t, store)
	expectError(t, asOwner(), "belongs to root", "sudo chown -R")
	store.Close()
	check(t, asOwner())

	check(t, os.Chown(streamFile(dir, "FSRACE_JOURNALS", "meta.inf"), 0, 0))
	expectError(t, asOwner(), "meta.inf belongs to root", "sudo chown -R")
}
