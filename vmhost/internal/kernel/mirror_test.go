package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

func (m mirror) text(name string) string {
	text, _ := os.ReadFile(filepath.Join(string(m), name))
	return string(text)
}

func (m mirror) time(name string) time.Time {
	info, _ := os.Stat(filepath.Join(string(m), name))
	return info.ModTime()
}

func TestTheMirrorChangesOnlyWhereAnotherTreeDiffers(t *testing.T) {
	m := mirror(filepath.Join(t.TempDir(), "mirror"))
	one := write(t, t.TempDir(), "same.c", "same", "other.c", "one", "gone", "a file", "left.o", "")
	two := write(t, t.TempDir(), "same.c", "same", "other.c", "two", "gone/now.c", "a folder")
	check(t, os.Symlink("gone", filepath.Join(two, "link")), m.update(t.Context(), contentsOf(t, buildOf(t, one))))
	long := time.Unix(1, 0)
	for _, name := range []string{
		filepath.Join(string(m), "same.c"), filepath.Join(string(m), "other.c"), filepath.Join(two, "other.c"),
	} {
		check(t, os.Chtimes(name, long, long))
	}
	check(t, m.update(t.Context(), contentsOf(t, buildOf(t, two))), os.RemoveAll(one), os.RemoveAll(two))
	if !m.time("same.c").Equal(long) || m.time("other.c").Equal(long) {
		t.Error("make would compile the wrong files")
	}
	_, err := os.Stat(filepath.Join(string(m), "left.o"))
	if err == nil || m.text("other.c") != "two" || m.text("link/now.c") != "a folder" {
		t.Errorf("the mirror has an object, or %q and %q", m.text("other.c"), m.text("link/now.c"))
	}
}

func TestAnInterruptedMirrorIsNotTakenForTheTreeBefore(t *testing.T) {
	m := mirror(filepath.Join(t.TempDir(), "mirror"))
	one := contentsOf(t, buildOf(t, write(t, t.TempDir(), "a.c", "one", "b.c", "one")))
	two := contentsOf(t, buildOf(t, write(t, t.TempDir(), "a.c", "two", "b.c", "two")))
	stopped, stop := context.WithCancel(t.Context())
	stop()
	check(t, m.update(t.Context(), one))
	if err := m.update(stopped, two); !errors.Is(err, context.Canceled) {
		t.Fatal(err)
	}
	check(t, m.update(t.Context(), one))
	if m.text("a.c")+m.text("b.c") != "oneone" {
		t.Errorf("the mirror has %q and %q", m.text("a.c"), m.text("b.c"))
	}
}

func TestAFingerprintGoesByWhatFilesHold(t *testing.T) {
	var prints []string
	for _, text := range []string{"one", "two!", "one"} {
		fingerprint, err := buildOf(t, write(t, t.TempDir(), "own.c", text)).Fingerprint(t.Context())
		check(t, err)
		prints = append(prints, fingerprint)
	}
	if prints[0] == prints[1] || prints[0] != prints[2] {
		t.Errorf("got %q", prints)
	}
}

func TestSourcesStayThoughGitIgnoresTheWholeTop(t *testing.T) {
	tree := write(t, t.TempDir(), ".gitignore", "/*\ntable.h\n", "Makefile", "", "include/a.h", "", "mm/Makefile", "",
		"mm/table.h", "generated", "fs/Kconfig", "", "images/large", "")
	git(t, tree, "init")
	git(t, tree, "add", "--force", "fs")
	found := slices.Sorted(maps.Keys(contentsOf(t, buildOf(t, tree)).files))
	if strings.Join(found, " ") != "Makefile fs/Kconfig include/a.h mm/Makefile" {
		t.Errorf("the sources are %q", found)
	}
}

func TestAPatchIsReadAndUndoneInTheMirrorAlone(t *testing.T) {
	const name, before, after = "odd *.c", "1\n2\n3\n4\n5\n6\n", "1\ntwo\n3\n5\n6\nseven\n"
	tree := write(t, t.TempDir(), name, before)
	git(t, tree, "init")
	git(t, tree, "add", "-A")
	git(t, tree, "commit", "-m", "base")
	write(t, tree, name, "1\ntwo\n3\n5\n6\n")
	git(t, tree, "commit", "-am", "spell a number")
	write(t, tree, name, after)
	index, _ := os.ReadFile(filepath.Join(tree, ".git/index"))

	patch, err := ReadPatch(t.Context(), Source{Path: tree}, "HEAD~1")
	check(t, err)
	if fmt.Sprint(patch.Hunks) != "[odd *.c:2 odd *.c:3-4 odd *.c:6]" {
		t.Errorf("the hunks are %v", patch.Hunks)
	}
	committed := patch.Commit(t.Context(), name, 2)
	not := patch.Commit(t.Context(), name, 6)
	if !strings.HasSuffix(committed, `("spell a number")`) || not != "" {
		t.Errorf("the lines are from %q and %q", committed, not)
	}
	m := mirror(filepath.Join(t.TempDir(), "mirror"))
	for _, want := range []string{after, before, after} {
		b := buildOf(t, tree)
		if want == before {
			b.Undo = patch
		}
		check(t, m.update(t.Context(), contentsOf(t, b)))
		if kept := mirror(tree).text(name); m.text(name) != want || kept != after {
			t.Errorf("the mirror has %q for %q, and the tree %q", m.text(name), want, kept)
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
