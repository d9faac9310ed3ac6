package kernel

import (
	"bytes"
	"encoding/json"
	"errors"
	"io/fs"
	"maps"
	"os"
	"path"
	"path/filepath"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// runtimeDir is the folder of the kernel that the runtime takes over, and stockDir the one that a stock build adds.
const runtimeDir, stockDir = "kernel/kcsan", "kernel/fsrace"

// A mirror is a private view of a tree: a symbolic link for each file, and
// real files for the runtime and for those that carry hooks.
type mirror struct {
	tree, dir string
	undone    map[string][]byte // what to show in place of some of the tree's files
	added     map[string][]byte // and beside them
	stock     bool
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
	if !m.stock {
		maps.DeleteFunc(files, func(name, _ string) bool { return path.Dir(name) == runtimeDir })
	}
	for name := range old {
		if _, kept := files[name]; !kept && own[name] == nil {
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
		// Once it is ours no longer, it is shown afresh or removed.
		files[name] = "hooked"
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

// read returns a file as the mirror is to show it, less its hooks.
func (m mirror) read(name string) ([]byte, error) {
	if text, undone := m.undone[name]; undone {
		return text, nil
	}
	return os.ReadFile(filepath.Join(m.tree, name))
}

// ownFiles returns the files of the mirror that differ from the tree's.
func (m mirror) ownFiles() (map[string][]byte, error) {
	own, dir, layers, edits := map[string][]byte{}, runtimeDir, []string{"runtime"}, hooks
	if m.stock {
		dir, layers, edits = stockDir, []string{"runtime", "stock"}, stockHooks
	}
	for name, text := range m.undone {
		if !isBuildProduct(name) && path.Dir(name) != dir {
			own[name] = text
		}
	}
	for _, layer := range layers {
		entries, err := guest.Source.ReadDir(layer)
		for i := 0; err == nil && i < len(entries); i++ {
			own[path.Join(dir, entries[i].Name())], err = guest.Source.ReadFile(path.Join(layer, entries[i].Name()))
		}
		if err != nil {
			return nil, err
		}
	}
	hooked, hookErr := applyHooks(edits, m.read)
	features, err := featureHeader(m.read)
	maps.Copy(own, hooked)
	maps.Copy(own, m.added)
	own[dir+"/features.h"] = features
	return own, errors.Join(hookErr, err)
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
