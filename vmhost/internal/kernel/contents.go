package kernel

import (
	"cmp"
	"context"
	"crypto/sha256"
	"fmt"
	"maps"
	"path/filepath"
	"runtime"
	"slices"

	"golang.org/x/sync/errgroup"
)

// A checksum is that of a file. Zero stands for one that is missing, or may hold anything.
type checksum = [sha256.Size]byte

// A manifest has the checksum of each file.
type manifest map[string]checksum

func (m manifest) hash() string {
	sum := sha256.New()
	for _, name := range slices.Sorted(maps.Keys(m)) {
		fmt.Fprintf(sum, "%q %x\n", name, m[name])
	}
	return fmt.Sprintf("%x", sum.Sum(nil))
}

// contents are a tree with some files that stand in place of its own, or beside them.
type contents struct {
	tree  string
	files manifest
	own   map[string][]byte
}

func (c *contents) with(files map[string][]byte) *contents {
	changed := &contents{c.tree, manifest{}, map[string][]byte{}}
	maps.Copy(changed.files, c.files)
	maps.Copy(changed.own, c.own)
	for name, text := range files {
		changed.files[name] = sha256.Sum256(text)
		changed.own[name] = text
	}
	return changed
}

// read returns nil if there is no such file. Any other failure came up when the file was hashed.
func (c *contents) read(name string) []byte {
	if text, own := c.own[name]; own {
		return text
	}
	text, _ := readEntry(c.tree, name)
	return text
}

// read returns the user's code: the tree, less the patch that is undone, with the module and the diffs.
func (b *Build) read(ctx context.Context) (*contents, error) {
	if b.source != nil {
		return b.source, nil
	}
	tree, err := b.Tree(ctx)
	if err != nil {
		return nil, err
	}
	files, err := b.hashFiles(ctx, tree)
	if err != nil {
		return nil, err
	}
	own, err := moduleFiles(ctx, b.Options.Module)
	if err != nil {
		return nil, err
	}
	maps.Copy(own, b.Undo.sources())
	b.source, err = (&contents{tree: tree, files: files}).with(own).patched(ctx, b.Options.Diffs)
	return b.source, err
}

// A digest is the hash of a file as it was at a stamp.
type digest struct {
	Stamp string
	Sum   checksum
}

// hashFiles reads only those files of the tree whose stamp has changed since its last call.
func (b *Build) hashFiles(ctx context.Context, tree string) (manifest, error) {
	record := filepath.Join(b.SourceDir, "digests")
	known := recall[map[string]digest](record)
	if known == nil {
		b.Progress("reading the kernel source")
	}
	stamps, err := scan(ctx, tree)
	if err != nil {
		return nil, err
	}
	names := slices.Collect(maps.Keys(stamps))
	digests := make([]digest, len(names))
	err = inParallel(ctx, len(names), func(i int) error {
		digests[i] = known[names[i]]
		if digests[i].Stamp == stamps[names[i]] {
			return nil
		}
		text, err := readEntry(tree, names[i])
		digests[i] = digest{stamps[names[i]], sha256.Sum256(text)}
		return err
	})
	if err != nil {
		return nil, err
	}
	now := map[string]digest{}
	files := manifest{}
	for i, name := range names {
		now[name] = digests[i]
		files[name] = digests[i].Sum
	}
	if maps.Equal(now, known) {
		return files, nil
	}
	return files, keep(record, now)
}

// inParallel does something for each of the 90,000 files of a kernel, up to the first error.
func inParallel(ctx context.Context, files int, do func(file int) error) error {
	group, ctx := errgroup.WithContext(ctx)
	workers := runtime.NumCPU()
	for first := range workers {
		group.Go(func() error {
			for i := first; i < files; i += workers {
				if err := cmp.Or(do(i), ctx.Err()); err != nil {
					return err
				}
			}
			return nil
		})
	}
	return group.Wait()
}
