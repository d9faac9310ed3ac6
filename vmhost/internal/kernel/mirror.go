package kernel

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"os"
	"path"
	"path/filepath"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// runtimeDir is the folder of the kernel that the runtime takes over.
const runtimeDir = "kernel/kcsan"

// A mirror is a private view of a tree: a symbolic link for each file, and
// real files for the runtime and for those that carry hooks.
type mirror struct {
	tree, dir string
	undone    map[string][]byte // what to show in place of some of the tree's files
}

// update makes the mirror show files. It touches only what changed, so that
// make rebuilds no more than it must, and it can be interrupted at any point.
func (m mirror) update(files manifest) error {
	record := m.dir + ".json"
	var old manifest
	if text, err := os.ReadFile(record); err == nil && json.Unmarshal(text, &old) != nil {
		old = nil // cut short: link everything again
	}
	own, err := m.ownFiles()
	if err != nil {
		return err
	}
	for name := range old {
		if _, kept := files[name]; !kept {
			if err := os.RemoveAll(filepath.Join(m.dir, name)); err != nil {
				return err
			}
		}
	}
	for name, stamp := range files {
		if own[name] == nil && old[name] != stamp {
			if err := m.show(name, old[name] != ""); err != nil {
				return err
			}
		}
	}
	for name, text := range own {
		// It may be one of the build's scripts.
		if err := writeIfChanged(filepath.Join(m.dir, name), text, 0o755); err != nil {
			return err
		}
		// Should a later version drop this file's hooks, it is shown afresh.
		if _, inTree := files[name]; inTree {
			files[name] = "hooked"
		}
	}
	text, err := json.Marshal(files)
	if err != nil {
		return err
	}
	return os.WriteFile(record, text, 0o644)
}

// show links a file of the tree. One that changed is copied instead: its new
// time may be older than its object's, and make would miss that.
func (m mirror) show(name string, changed bool) error {
	from, to := filepath.Join(m.tree, name), filepath.Join(m.dir, name)
	if info, err := os.Lstat(from); changed && err == nil && info.Mode().IsRegular() {
		text, err := os.ReadFile(from)
		if err != nil {
			return err
		}
		return writeIfChanged(to, text, info.Mode().Perm())
	}
	if err := makeRoom(to); err != nil {
		return err
	}
	return os.Symlink(from, to)
}

// ownFiles returns the files of the mirror that differ from the tree's.
func (m mirror) ownFiles() (map[string][]byte, error) {
	own := map[string][]byte{}
	entries, err := guest.Source.ReadDir("runtime")
	if err != nil {
		return nil, err
	}
	for _, entry := range entries {
		if own[runtimeDir+"/"+entry.Name()], err = guest.Source.ReadFile("runtime/" + entry.Name()); err != nil {
			return nil, err
		}
	}
	for file := range hookedFiles() {
		if own[file], err = hooked(m.tree, file); err != nil {
			return nil, err
		}
	}
	for file, text := range m.undone {
		if isBuildProduct(file) || path.Dir(file) == runtimeDir {
			continue
		}
		if own[file], err = applyHooks(file, text); err != nil {
			return nil, err
		}
	}
	return own, nil
}

func hookedFiles() map[string]bool {
	files := map[string]bool{}
	for _, h := range hooks {
		files[h.file] = true
	}
	return files
}

func hooked(tree, file string) ([]byte, error) {
	text, err := os.ReadFile(filepath.Join(tree, file))
	if errors.Is(err, fs.ErrNotExist) {
		return nil, &MissingHookError{Purpose: "this file, which is gone", File: file}
	}
	if err != nil {
		return nil, err
	}
	return applyHooks(file, text)
}

// writeIfChanged never writes through a link, which would reach the user's tree.
func writeIfChanged(name string, text []byte, mode fs.FileMode) error {
	if info, err := os.Lstat(name); err == nil && info.Mode().IsRegular() {
		if old, err := os.ReadFile(name); err == nil && bytes.Equal(old, text) {
			return nil
		}
	}
	if err := makeRoom(name); err != nil {
		return err
	}
	return os.WriteFile(name, text, mode)
}

func makeRoom(name string) error {
	return errors.Join(os.RemoveAll(name), os.MkdirAll(filepath.Dir(name), 0o755))
}
