package vmhost

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"

	"github.com/fsrace/fsrace/vmhost/internal/kernel"
)

// openTree returns the folder of a source, as Build takes it. It unpacks only a tarball that is asked for by name.
func (h Host) openTree(ctx context.Context, source string) (dir string, unlock func(), err error) {
	found, err := kernel.Find(source)
	if err != nil {
		return "", nil, err
	}
	build := h.build(found, BuildOptions{})
	if _, ready := build.Unpacked(); !ready && source == "" {
		return "", nil, errors.New("there is no kernel tree at hand: give one with --kernel")
	}
	if unlock, err = lock(ctx, build.SourceDir, h.Progress); err != nil {
		return "", nil, err
	}
	if dir, err = build.Tree(ctx); err != nil {
		unlock()
	}
	return dir, unlock, err
}

// ReadSource returns a file of a source, as Build takes that.
func (h Host) ReadSource(ctx context.Context, source, name string) (string, error) {
	tree, unlock, err := h.openTree(ctx, source)
	if err != nil {
		return "", err
	}
	defer unlock()
	text, err := fs.ReadFile(os.DirFS(tree), name)
	if err != nil {
		return "", fmt.Errorf("%w: give --kernel the tree that was tested", err)
	}
	return string(text), nil
}
