package kernel

import (
	"context"
	"crypto/sha256"
	"fmt"
	"io/fs"
	"os"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// Fingerprint changes whenever the source, the options, the hooks or the guest's own code do. It goes by what a
// tree's files hold, so one that is moved, or edited and put back, needs no new build. It unpacks no tarball.
func (b *Build) Fingerprint(ctx context.Context) (string, error) {
	sum := sha256.New()
	options := b.Options
	options.Module, options.Diffs = "", nil // these count by what they hold
	fmt.Fprintf(sum, "%+v %#v %q %q %q\n", options, options.hooks(), features, newNames, flavours[options.Stock])
	for _, diff := range b.Options.Diffs {
		fmt.Fprintf(sum, "%q\n", diff.Text)
	}
	err := fs.WalkDir(guest.Source, ".", func(name string, entry fs.DirEntry, err error) error {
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
	source, err := b.identifySource(ctx)
	fmt.Fprintln(sum, source)
	return fmt.Sprintf("%x", sum.Sum(nil)), err
}

func (b *Build) identifySource(ctx context.Context) (string, error) {
	if !b.Source.Tarball {
		source, err := b.read(ctx)
		if err != nil {
			return "", err
		}
		return source.files.hash(), nil
	}
	info, err := os.Stat(b.Source.Path)
	if err != nil {
		return "", err
	}
	module, err := moduleFiles(ctx, b.Options.Module)
	return fmt.Sprintf("%q %s %q", b.Source.Path, stamp(info), module), err
}
