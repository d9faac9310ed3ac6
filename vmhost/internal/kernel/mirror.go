package kernel

import (
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
)

// A mirror is the folder that is compiled: a copy of a tree, with the runtime and the hooks. Its files change only
// when what they hold does, so make goes by their contents, whichever tree they come from and whatever its times.
type mirror string

func (m mirror) record() string { return string(m) + ".manifest" }

func (m mirror) manifest() manifest { return recall[manifest](m.record()) }

// update can be interrupted at any point.
func (m mirror) update(ctx context.Context, want *contents) error {
	have := m.manifest()
	if have == nil {
		// Nothing says what is there.
		if err := os.RemoveAll(string(m)); err != nil {
			return err
		}
	}
	changed := differences(have, want.files)
	if len(changed) == 0 {
		return nil
	}
	unknown := manifest{}
	maps.Copy(unknown, have)
	for name := range changed {
		unknown[name] = checksum{}
	}
	if err := keep(m.record(), unknown); err != nil {
		return err
	}
	// All go first, since a folder may be about to take the place of a file. That file sorts before what the
	// folder will hold, which cannot be removed while a file is in its path.
	for _, name := range slices.Sorted(maps.Keys(changed)) {
		if err := os.RemoveAll(filepath.Join(string(m), name)); err != nil {
			return err
		}
	}
	maps.DeleteFunc(changed, func(name string, _ bool) bool { return want.files[name] == (checksum{}) })
	names := slices.Sorted(maps.Keys(changed))
	if err := inParallel(ctx, len(names), func(i int) error { return m.write(want, names[i]) }); err != nil {
		return err
	}
	return keep(m.record(), want.files)
}

// differences returns the names of the files that one manifest lacks, or has otherwise than the other.
func differences(a, b manifest) map[string]bool {
	names := map[string]bool{}
	for _, side := range []manifest{a, b} {
		for name := range side {
			if a[name] != b[name] || a[name] == (checksum{}) {
				names[name] = true
			}
		}
	}
	return names
}

func (m mirror) write(from *contents, name string) error {
	text := from.read(name)
	to := filepath.Join(string(m), name)
	if sha256.Sum256(text) != from.files[name] {
		return fmt.Errorf("%s changed while it was being read: run the command again", filepath.Join(from.tree, name))
	}
	if err := os.MkdirAll(filepath.Dir(to), 0o755); err != nil {
		return err
	}
	if info, err := os.Stat(filepath.Join(from.tree, name)); err == nil && info.IsDir() {
		return os.Symlink(string(text), to)
	}
	return os.WriteFile(to, text, 0o755) // any file may be one of the build's scripts
}
