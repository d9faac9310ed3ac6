package vmhost

import (
	"context"
	"errors"
	"path/filepath"
	"sync"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/kernel"
)

// BuildOptions add to the guest's kernel.
type BuildOptions = kernel.Options

// A Diff is a patch that a build applies.
type Diff = kernel.Diff

// The flavours of the option Stock.
const (
	StockKCSAN = kernel.StockKCSAN
	StockKASAN = kernel.StockKASAN
)

// A Source is a kernel tree or a tarball of one.
type Source = kernel.Source

// FindSource resolves what the user named. With no name it takes the tree around the working directory,
// and failing that Debian's linux-source-6.12.
func FindSource(name string) (Source, error) { return kernel.Find(name) }

// Build returns the guest for a source, as FindSource takes it, and builds what is not cached.
func (h Host) Build(ctx context.Context, source string, options BuildOptions) (*Guest, error) {
	found, err := kernel.Find(source)
	if err != nil {
		return nil, err
	}
	return h.make(ctx, h.build(found, options), h.finish)
}

// TryBuild goes as far into Build as it takes to know whether fsrace suits the source, which Build then
// need not do again. It returns what would be the guest's Unseen.
func (h Host) TryBuild(ctx context.Context, source Source, options BuildOptions) (unseen []string, err error) {
	g, err := h.make(ctx, h.build(source, options), func(context.Context, *kernel.Build, *Guest) error { return nil })
	if err != nil {
		return nil, err
	}
	return g.Unseen, nil
}

// CheckDiffs fails if the diffs of some options do not apply to a source. It builds nothing.
func (h Host) CheckDiffs(ctx context.Context, source string, options BuildOptions) error {
	found, err := kernel.Find(source)
	if err != nil {
		return err
	}
	build := h.build(found, options)
	if _, ready := build.Unpacked(); !ready {
		unlock, err := lock(ctx, build.SourceDir, h.Progress)
		if err != nil {
			return err
		}
		defer unlock()
	}
	return build.CheckDiffs(ctx)
}

// A Patch is what a git tree, with its uncommitted changes, has over a base.
type Patch = kernel.Patch

// ReadPatch compares a source, as Build takes it, with one of its commits.
func ReadPatch(ctx context.Context, source, base string) (*Patch, error) {
	found, err := kernel.Find(source)
	if err != nil {
		return nil, err
	}
	return kernel.ReadPatch(ctx, found, base)
}

// BuildBase is Build for a tree as it was before a patch. It shares the tree's objects, and checks nothing out.
func (h Host) BuildBase(ctx context.Context, patch *Patch, options BuildOptions) (*Guest, error) {
	build := h.build(Source{Path: patch.Tree}, options)
	build.Undo = patch
	return h.make(ctx, build, h.finish)
}

func (h Host) build(source Source, options BuildOptions) *kernel.Build {
	dir := filepath.Join(h.Cache, sourcesDir, messages.ID(source.Path))
	return &kernel.Build{Source: source, Options: options, SourceDir: dir, Progress: h.Progress}
}

// make returns the cached guest of a build, or else prepares the build and has finish fill a new one in.
func (h Host) make(
	ctx context.Context, build *kernel.Build, finish func(context.Context, *kernel.Build, *Guest) error,
) (*Guest, error) {
	if err := build.Options.Check(); err != nil {
		return nil, err
	}
	markUsed(build.SourceDir)
	if g, err := h.built(ctx, build); g != nil || err != nil {
		return g, err
	}
	if err := errors.Join(require(buildTools), requireCompiler(build.Options)); err != nil {
		return nil, err
	}
	unlockSource, unlockBuild, err := h.lockFolders(ctx, build)
	if err != nil {
		return nil, err
	}
	defer unlockBuild()
	defer unlockSource()
	// Whoever had the locks may have built it.
	if g, err := h.built(ctx, build); g != nil || err != nil {
		return g, err
	}
	g := &Guest{host: h}
	g.Unseen, err = build.Prepare(ctx)
	if err != nil {
		return nil, err
	}
	unlockSource() // the mirror has all that is needed of it, so a build in another folder need not wait for this one
	return g, finish(ctx, build, g)
}

func (h Host) builtRecord(ctx context.Context, build *kernel.Build) (string, error) {
	fingerprint, err := build.Fingerprint(ctx)
	return filepath.Join(h.Cache, builtDir, messages.ID(fingerprint)), err
}

// built returns nil unless the cache has the guest of a build.
func (h Host) built(ctx context.Context, build *kernel.Build) (*Guest, error) {
	record, err := h.builtRecord(ctx, build)
	if err != nil {
		return nil, err
	}
	known, _ := load[Guest](record) // without it, the guest is built again
	known.host = h
	if known.ID == "" || !known.isCached() {
		return nil, nil
	}
	markUsed(record)
	markUsed(known.file(""))
	return &known, nil
}

// lockFolders chooses the build folder, and takes it and the source's folder for this process.
func (h Host) lockFolders(ctx context.Context, build *kernel.Build) (unlockSource, unlockBuild func(), err error) {
	unlockSource, err = lock(ctx, build.SourceDir, h.Progress)
	if err != nil {
		return nil, nil, err
	}
	if err = h.chooseFolder(ctx, build); err == nil {
		unlockBuild, err = lock(ctx, build.Dir, h.Progress)
	}
	if err != nil {
		unlockSource()
		return nil, nil, err
	}
	return sync.OnceFunc(unlockSource), unlockBuild, nil
}

func (h Host) chooseFolder(ctx context.Context, build *kernel.Build) error {
	parent := filepath.Join(h.Cache, buildsDir)
	unlock, err := lock(ctx, parent, h.Progress)
	if err != nil {
		return err
	}
	defer unlock()
	if err := build.ChooseFolder(ctx, parent); err != nil {
		return err
	}
	markUsed(build.Dir)
	return nil
}

// finish compiles a prepared build, and stores its guest.
func (h Host) finish(ctx context.Context, build *kernel.Build, g *Guest) error {
	if err := build.Make(ctx); err != nil {
		return err
	}
	if err := g.assemble(ctx, build); err != nil {
		return err
	}
	record, err := h.builtRecord(ctx, build)
	if err != nil {
		return err
	}
	h.evict()
	return store(record, *g)
}
