package workload

import (
	"context"
	"errors"
	"io/fs"
	"os"
	"path/filepath"
	"slices"
	"strings"
)

// A workload gets what it looks for in these folders, as far as every user of the host may read it.
var systemTrees = []string{"/usr/", "/opt/", "/bin/", "/sbin/", "/lib/", "/lib64/"}

// A larger folder comes empty, and then gets each thing in it that the workload looks for by name.
const wholeFolder = 96 << 20

// Lacking returns those of some paths that the workload has yet to get. The guest names them, and is not trusted.
func (w Workload) Lacking(missed []string) (lacking []string) {
	for _, name := range slices.Compact(slices.Sorted(slices.Values(missed))) {
		if name == filepath.Clean(name) && !slices.Contains(w.System, name) && isPublic(name) {
			lacking = append(lacking, name)
		}
	}
	return lacking
}

func isPublic(name string) bool {
	target, err := filepath.EvalSymlinks(name)
	return err == nil && isOpenToAll(name) && isOpenToAll(target)
}

func isOpenToAll(name string) bool {
	const readable, searchable = 0o004, 0o005
	isOpen := slices.ContainsFunc(systemTrees, func(tree string) bool { return strings.HasPrefix(name, tree) })
	for wanted := fs.FileMode(readable); isOpen && name != "/"; name, wanted = filepath.Dir(name), searchable {
		info, err := os.Stat(name)
		isOpen = err == nil && info.Mode()&wanted == wanted
	}
	return isOpen
}

// addSystem adds a file or a folder that the workload has looked for.
func (r *root) addSystem(ctx context.Context, name string) error {
	info, err := os.Stat(name)
	if err != nil {
		return err
	}
	names := []string{name}
	if info.IsDir() {
		names = r.addFolders(name)
	}
	for _, name := range names {
		if info, err := os.Stat(name); err != nil || !info.Mode().IsRegular() || !isPublic(name) {
			continue
		}
		data, err := r.addDated(name)
		if err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
		_ = r.addNeeds(ctx, name, data) // one that could not run here either is copied all the same
	}
	return nil
}

// addFolders adds a tree's folders and returns its files, unless those are too large. It then adds only the top.
func (r *root) addFolders(top string) (files []string) {
	folders, room := []string{top}, min(wholeFolder, r.limit-r.size)
	_ = filepath.WalkDir(top+"/", func(name string, entry fs.DirEntry, err error) error { // which returns no error
		switch info, statErr := os.Stat(name); {
		case err != nil || statErr != nil:
		case entry.IsDir() && !isPublic(filepath.Clean(name)):
			return fs.SkipDir
		case entry.IsDir():
			folders = append(folders, filepath.Clean(name))
		case info.Mode().IsRegular():
			files, room = append(files, name), room-info.Size()
		}
		if room < 0 {
			folders, files = folders[:1], nil
			return fs.SkipAll
		}
		return nil
	})
	for _, name := range folders {
		r.put(inGuest(name), folder)
	}
	return files
}

// addDated keeps the file's time. Python compiles a module anew if that is not the one in its cache.
func (r *root) addDated(name string) ([]byte, error) {
	data, err := r.add(name)
	if info, statErr := os.Stat(name); err == nil && statErr == nil {
		r.dates[inGuest(name)] = info.ModTime()
	}
	return data, err
}
