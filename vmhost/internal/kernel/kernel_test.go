package kernel

import (
	"bytes"
	"errors"
	"os"
	"path/filepath"
	"strings"
	"testing"
)

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

// hookedTree has just the files of the real kernel that carry hooks.
func hookedTree(t *testing.T) string {
	tree, args := t.TempDir(), []string{"--extract", "--occurrence", "--strip-components=1", "--file", DefaultTarball}
	for file := range hookedFiles() {
		args = append(args, "linux-source-6.12/"+file)
	}
	tar := command(t.Context(), "tar", args...)
	tar.Dir = tree
	if out, err := tar.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return tree
}

func TestOnTheRealSource(t *testing.T) {
	tree := hookedTree(t)
	t.Run("hooks move no line, and none is in the code under test", func(t *testing.T) {
		for file := range hookedFiles() {
			before, err := os.ReadFile(filepath.Join(tree, file))
			after, hookErr := hooked(tree, file)
			check(t, err, hookErr)
			// Only an include may be added, after the last line.
			added := bytes.Count(after, []byte("\n")) - bytes.Count(before, []byte("\n"))
			if lines := bytes.Split(bytes.TrimSpace(after), []byte("\n")); added != 0 && (added != 1 || !bytes.Contains(lines[len(lines)-1], []byte(runtimeDir))) {
				t.Errorf("%s has %d more lines", file, added)
			}
			if at := strings.NewReplacer("mm/slub.c", "", "mm/page_alloc.c", "", "mm/percpu.c", "").Replace(file); strings.HasPrefix(at, "fs/") || strings.HasPrefix(at, "mm/") {
				t.Errorf("%s is under test", file)
			}
		}
	})
	t.Run("the mirror follows the tree and never writes to it", func(t *testing.T) {
		m, own := mirror{tree, filepath.Join(t.TempDir(), "mirror")}, filepath.Join(tree, "own.c")
		for _, text := range []string{"first", "the second"} {
			check(t, os.WriteFile(own, []byte(text), 0o644), os.WriteFile(filepath.Join(tree, "own.o"), nil, 0o644))
			before, err := scan(t.Context(), tree)
			check(t, err)
			stamps := strings.Join([]string{before[sched], before["own.c"]}, " ")
			check(t, m.update(before))
			after, _ := scan(t.Context(), tree)
			got, _ := os.ReadFile(filepath.Join(m.dir, "own.c"))
			if _, err := os.Lstat(filepath.Join(m.dir, "own.o")); err == nil || string(got) != text || stamps != after[sched]+" "+after["own.c"] {
				t.Errorf("the mirror has %q for %q, or an object, or the tree changed", got, text)
			}
		}
	})
	t.Run("a missing hook is named", func(t *testing.T) {
		check(t, CheckHooks(tree), os.WriteFile(filepath.Join(tree, semaphore), []byte("/* rewritten */\n"), 0o644))
		if missing, ok := errors.AsType[*MissingHookError](CheckHooks(tree)); !ok || missing.File != semaphore {
			t.Errorf("got %v", missing)
		}
	})
}

func TestAFailedBuildShowsItsCause(t *testing.T) {
	b := Build{Dir: t.TempDir()}
	check(t, os.Mkdir(b.Mirror(), 0o755), os.WriteFile(filepath.Join(b.Mirror(), "Makefile"), []byte("vmlinux:\n\techo 'int broken(' | gcc -xc -fsyntax-only -\n"), 0o644))
	err := b.make(t.Context(), func(string) {}, "vmlinux")
	if err == nil || !strings.Contains(err.Error(), "error: expected") || !strings.Contains(err.Error(), "build.log") {
		t.Errorf("got %v", err)
	}
}
