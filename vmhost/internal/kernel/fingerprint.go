package kernel

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/gob"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// Fingerprint changes whenever the source, the options, the hooks or the guest's own code do.
// It goes by what files hold, so a tree that is edited and put back needs no new build.
func (b Build) Fingerprint(ctx context.Context) (string, error) {
	sum := sha256.New()
	module, err := moduleFiles(ctx, b.Options.Module)
	if err != nil {
		return "", err
	}
	options := b.Options
	options.Module = "" // it counts by what it holds
	fmt.Fprintf(sum, "%#v %q %q %q\n", options, slices.Concat(hooks, stockHooks, standIns, workarounds), features, module)
	if options.Stock {
		fmt.Fprintln(sum, stockOptions)
	}
	err = fs.WalkDir(guest.Source, ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || entry.IsDir() {
			return err
		}
		text, err := guest.Source.ReadFile(name)
		fmt.Fprintf(sum, "%s %d %s", name, len(text), text)
		return err
	})
	if err != nil {
		return "", err
	}
	if b.Source.Tarball {
		info, err := os.Stat(b.Source.Path)
		if err != nil {
			return "", err
		}
		fmt.Fprintln(sum, b.Source.Path, stamp(info))
		return fmt.Sprintf("%x", sum.Sum(nil)), nil
	}
	files, err := b.digests(ctx)
	for name, text := range b.undone() {
		if !isBuildProduct(name) {
			files[name] = digest{Sum: sha256.Sum256(text)}
		}
	}
	for _, name := range slices.Sorted(maps.Keys(files)) {
		fmt.Fprintf(sum, "%s %x\n", name, files[name].Sum)
	}
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

// A digest is the hash of a file as it was at a stamp.
type digest struct {
	Stamp string
	Sum   [sha256.Size]byte
}

// digests reads only those files of the tree whose stamp has changed since its last call.
func (b Build) digests(ctx context.Context) (map[string]digest, error) {
	record, known, now := filepath.Join(b.Dir, "digests"), map[string]digest{}, map[string]digest{}
	if file, err := os.Open(record); err == nil {
		_ = gob.NewDecoder(file).Decode(&known) // what it lacks is read again
		file.Close()
	}
	files, err := scan(ctx, b.Source.Path)
	if err != nil {
		return now, err
	}
	for name, stamp := range files {
		if now[name] = known[name]; known[name].Stamp == stamp {
			continue
		}
		text, err := contents(filepath.Join(b.Source.Path, name))
		if err = errors.Join(err, ctx.Err()); err != nil {
			return now, err
		}
		now[name] = digest{stamp, sha256.Sum256(text)}
	}
	if maps.Equal(now, known) {
		return now, nil
	}
	return now, keep(record, now)
}

// contents takes a link that leads to no file for what it says.
func contents(name string) ([]byte, error) {
	text, err := os.ReadFile(name)
	if target, linkErr := os.Readlink(name); err != nil && linkErr == nil {
		return []byte(target), nil
	}
	return text, err
}

func keep(record string, digests map[string]digest) error {
	var encoded bytes.Buffer
	if err := errors.Join(gob.NewEncoder(&encoded).Encode(digests), os.MkdirAll(filepath.Dir(record), 0o755)); err != nil {
		return err
	}
	return renameio.WriteFile(record, encoded.Bytes(), 0o644)
}
