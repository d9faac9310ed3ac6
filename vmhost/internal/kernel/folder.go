package kernel

import (
	"context"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// Two sources share a build folder if no more than this share of its objects must be compiled again each time
// that they take turns. One file system has fewer, and a header that every file includes has all.
const mostStale = 0.15

// ChooseFolder sets Dir to the folder in parent that has the most objects which the source can use, so that a second
// worktree, or a tree that has moved, need not compile them again. The caller keeps others from choosing meanwhile.
func (b *Build) ChooseFolder(ctx context.Context, parent string) error {
	source, err := b.read(ctx)
	if err != nil {
		return err
	}
	want, _, err := b.Options.instrument(source, nil)
	if err != nil {
		return err
	}
	entries, _ := os.ReadDir(parent) // it is made below
	prefix := b.Options.toolchain() + "@"
	most := -1
	for _, entry := range entries {
		if !strings.HasPrefix(entry.Name(), prefix) {
			continue
		}
		dir := filepath.Join(parent, entry.Name())
		if usable, suits := b.weigh(dir, want.files); suits && usable > most {
			b.Dir = dir
			most = usable
		}
	}
	// The kernel holds the folder's name, so it is one that an emptied cache is likely to give again.
	for n := 1; b.Dir == ""; n++ {
		name := fmt.Sprint(prefix, n)
		if !slices.ContainsFunc(entries, func(e fs.DirEntry) bool { return e.Name() == name }) {
			b.Dir = filepath.Join(parent, name)
		}
	}
	if sources := sourcesOf(b.Dir); !slices.Contains(sources, b.Source.Path) {
		return keep(filepath.Join(b.Dir, "sources"), append(sources, b.Source.Path))
	}
	return nil
}

// sourcesOf returns those that have been built in a folder, and are still there.
func sourcesOf(dir string) []string {
	return slices.DeleteFunc(recall[[]string](filepath.Join(dir, "sources")), func(source string) bool {
		_, err := os.Stat(source)
		return err != nil
	})
}

// weigh counts the objects of a folder that would stay as they are.
// The folder suits unless another source would lose many, or it is of no use.
func (b *Build) weigh(dir string, want manifest) (usable int, suits bool) {
	other := &Build{Dir: dir}
	usable, stale := other.countObjects(differences(mirror(other.Mirror()).manifest(), want))
	switch sources := sourcesOf(dir); {
	case slices.Equal(sources, []string{b.Source.Path}):
		return usable, true
	case len(sources) == 0:
		return usable, usable > 0
	default:
		return usable, usable > 0 && float64(stale) <= mostStale*float64(usable+stale)
	}
}

// countObjects goes by the .cmd file in which Kbuild lists all that went into an object.
func (b *Build) countObjects(changed map[string]bool) (usable, stale int) {
	_ = filepath.WalkDir(b.objects(), func(name string, _ fs.DirEntry, _ error) error {
		if !strings.HasSuffix(name, ".o.cmd") {
			return nil
		}
		text, _ := os.ReadFile(name) // another build may be at work here
		for word := range strings.FieldsSeq(string(text)) {
			if file, inMirror := strings.CutPrefix(word, b.Mirror()+"/"); inMirror && changed[filepath.Clean(file)] {
				stale++
				return nil
			}
		}
		usable++
		return nil
	})
	return usable, stale
}
