package kernel

import (
	"bytes"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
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
func hookedTree(t *testing.T, version string) string {
	name := "linux-source-" + version
	tree, args := t.TempDir(), []string{"--extract", "--occurrence", "--strip-components=1", "--file", "/usr/src/" + name + ".tar.xz"}
	for _, h := range slices.Concat(hooks, stockHooks, standIns, workarounds) {
		args = append(args, name+"/"+h.file)
	}
	for _, f := range features {
		args = append(args, name+"/"+f.file)
	}
	slices.Sort(args[5:])
	args = slices.Compact(args)
	tar := command(t.Context(), "tar", args...)
	tar.Dir = tree
	if out, err := tar.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, out)
	}
	return tree
}

func TestOnTheRealSource(t *testing.T) {
	for _, version := range []string{"6.1", "6.12"} {
		t.Run(version, func(t *testing.T) {
			t.Parallel()
			testOnTree(t, hookedTree(t, version))
		})
	}
}

func testOnTree(t *testing.T, tree string) {
	t.Run("hooks move no line, and none is in the code under test", func(t *testing.T) {
		hooked, err := applyHooks(hooks, mirror{tree: tree}.read)
		_, stockErr := applyHooks(stockHooks, mirror{tree: tree}.read)
		check(t, err, stockErr)
		for file, after := range hooked {
			before, err := os.ReadFile(filepath.Join(tree, file))
			check(t, err)
			// Only one line may be added, after the last line.
			added := bytes.Count(after, []byte("\n")) - bytes.Count(before, []byte("\n"))
			if lines := bytes.Split(bytes.TrimSpace(after), []byte("\n")); added != 0 && (added != 1 || !bytes.Contains(lines[len(lines)-1], []byte("FSRACE_")) && !bytes.Contains(lines[len(lines)-1], []byte(runtimeDir))) {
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
	t.Run("a fingerprint goes by what files hold", func(t *testing.T) {
		b, prints := Build{Source: Source{Path: tree}, Dir: t.TempDir()}, []string{}
		for _, text := range []string{"one", "two!", "one"} {
			check(t, os.WriteFile(filepath.Join(tree, "own.c"), []byte(text), 0o644))
			fingerprint, err := b.Fingerprint(t.Context())
			check(t, err)
			prints = append(prints, fingerprint)
		}
		if prints[0] == prints[1] || prints[0] != prints[2] {
			t.Errorf("got %q", prints)
		}
	})
	t.Run("a hook that has a place in only some of its functions is named", func(t *testing.T) {
		text, err := os.ReadFile(filepath.Join(tree, semaphore))
		check(t, err, CheckHooks(tree), os.WriteFile(filepath.Join(tree, semaphore), bytes.ReplaceAll(text, []byte("down_killable"), []byte("renamed")), 0o644))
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

func TestAModuleThatDoesNotBuildIsNamedByItsOwnPath(t *testing.T) {
	b := Build{Dir: t.TempDir(), Options: Options{Module: "my/fs"}}
	check(t, os.MkdirAll(filepath.Join(b.Mirror(), ModuleDir), 0o755), os.WriteFile(filepath.Join(b.Mirror(), ModuleDir, "a.c"), []byte("int broken("), 0o644),
		os.WriteFile(filepath.Join(b.Mirror(), "Makefile"), []byte("vmlinux:\n\tgcc -fsyntax-only $(CURDIR)/$(FSRACE_MODULE)a.c\n"), 0o644))
	if err := b.make(t.Context(), func(string) {}, "vmlinux"); !errors.Is(err, ErrBadModule) || !strings.Contains(err.Error(), "\n  my/fs/a.c:1:") {
		t.Errorf("got %v", err)
	}
}
