package kernel

import (
	"bytes"
	"errors"
	"fmt"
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
		m, own := mirror{tree: tree, dir: filepath.Join(t.TempDir(), "mirror")}, filepath.Join(tree, "own.c")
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
	t.Run("a patch is read, and undone in the mirror alone", func(t *testing.T) { testPatch(t, tree) })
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

func testPatch(t *testing.T, tree string) {
	git := func(args ...string) {
		if out, err := command(t.Context(), "git", append([]string{"-C", tree, "-c", "user.name=test", "-c", "user.email=test@example.org"}, args...)...).CombinedOutput(); err != nil {
			t.Fatalf("%v: %s", err, out)
		}
	}
	const name, before, after = "odd *.c", "1\n2\n3\n4\n5\n6\n", "1\ntwo\n3\n5\n6\nseven\n"
	write := func(text string) { check(t, os.WriteFile(filepath.Join(tree, name), []byte(text), 0o644)) }
	write(before)
	git("init")
	git("add", "-A")
	git("commit", "-m", "base")
	write("1\ntwo\n3\n5\n6\n")
	git("commit", "-am", "spell a number")
	write(after)
	index, _ := os.ReadFile(filepath.Join(tree, ".git/index"))

	patch, err := ReadPatch(t.Context(), Source{Path: tree}, "HEAD~1")
	if check(t, err); fmt.Sprint(patch.Hunks) != "[odd *.c:2 odd *.c:3-4 odd *.c:6]" {
		t.Errorf("the hunks are %v", patch.Hunks)
	}
	if committed, not := patch.Commit(t.Context(), name, 2), patch.Commit(t.Context(), name, 6); !strings.HasSuffix(committed, `("spell a number")`) || not != "" {
		t.Errorf("the lines are from %q and %q", committed, not)
	}
	m := mirror{tree: tree, dir: filepath.Join(t.TempDir(), "mirror")}
	for _, want := range []string{after, before, after} {
		if m.undone = nil; want == before {
			m.undone = patch.before
		}
		files, err := scan(t.Context(), tree)
		check(t, err, m.update(files))
		shown, _ := os.ReadFile(filepath.Join(m.dir, name))
		if kept, _ := os.ReadFile(filepath.Join(tree, name)); string(shown) != want || string(kept) != after {
			t.Errorf("the mirror has %q for %q, and the tree %q", shown, want, kept)
		}
	}
	if now, _ := os.ReadFile(filepath.Join(tree, ".git/index")); !bytes.Equal(now, index) {
		t.Error("git's index was written")
	}
	for _, base := range []string{"nowhere", "--all", ""} {
		if _, err := ReadPatch(t.Context(), Source{Path: tree}, base); !errors.Is(err, ErrBadOption) {
			t.Errorf("the base %q gives %v", base, err)
		}
	}
}
