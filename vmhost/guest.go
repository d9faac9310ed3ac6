// Package vmhost builds the guest and runs programs in it.
package vmhost

import (
	"bytes"
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"

	"github.com/cavaliergopher/cpio"
	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/guest"
	"github.com/fsrace/fsrace/vmhost/internal/debuginfo"
	"github.com/fsrace/fsrace/vmhost/internal/kernel"
	"github.com/fsrace/fsrace/vmhost/internal/workload"
)

// IsBadInput reports whether an error lies in what the user asked for, as
// opposed to the machine.
func IsBadInput(err error) bool {
	var hook *kernel.MissingHookError
	return errors.As(err, &hook) || slices.ContainsFunc([]error{kernel.ErrNotKernel, kernel.ErrBadOption, kernel.ErrBadModule, workload.ErrBad, ErrUnknownFileSystem, ErrBadTarget},
		func(kind error) bool { return errors.Is(err, kind) })
}

// A Host builds guests and keeps them.
type Host struct {
	Cache    string            // a folder, which several processes may share
	Progress func(line string) // told of steps that take a while
	Debug    bool              // a guest counts as cached only with its DebugFile
}

// A Guest is a built kernel with its executor.
type Guest struct {
	ID      string // a hash of both
	Release string // as uname -r prints it
	host    Host
}

func (g *Guest) file(name string) string { return filepath.Join(g.host.Cache, "guests", g.ID, name) }

func (g *Guest) isCached() bool {
	_, err := os.Stat(g.file(sitesPart))
	_, debuggable := g.DebugFile()
	return err == nil && (debuggable || !g.host.Debug)
}

// Sites loads the guest's site table.
func (g *Guest) Sites() (*messages.SiteTable, error) {
	table, err := load[*messages.SiteTable](g.file(sitesPart))
	if err != nil {
		return nil, fmt.Errorf("the cached guest is damaged (%w): delete %s and run again", err, g.file(""))
	}
	return table, nil
}

// Guest returns the guest that a campaign ran on, if the cache still has it.
func (h Host) Guest(campaign *messages.Campaign) (*Guest, error) {
	g := &Guest{ID: campaign.Kernel, Release: campaign.KernelRelease, host: h}
	if !g.isCached() {
		return nil, fmt.Errorf("kernel build %s is not in %s: run `fsrace build` on the source that it came from", g.ID, h.Cache)
	}
	return g, nil
}

// BuildOptions add to the guest's kernel.
type BuildOptions = kernel.Options

// Build returns the guest for a kernel tree or tarball, and builds what is not
// cached. With no source named, it takes the tree around the working directory,
// and failing that Debian's linux-source-6.12.
func (h Host) Build(ctx context.Context, source string) (*Guest, error) {
	return h.BuildWith(ctx, source, BuildOptions{})
}

// BuildWith is Build with options. All guests of a source share its objects, so
// only what the options change is compiled again.
func (h Host) BuildWith(ctx context.Context, source string, options BuildOptions) (*Guest, error) {
	found, err := kernel.Find(source)
	if err = errors.Join(err, options.Check()); err != nil {
		return nil, err
	}
	return h.make(ctx, h.build(found, options))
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

// BuildBase is BuildWith for a tree as it was before a patch. It shares the tree's objects, and checks nothing out.
func (h Host) BuildBase(ctx context.Context, patch *Patch, options BuildOptions) (*Guest, error) {
	if err := options.Check(); err != nil {
		return nil, err
	}
	build := h.build(kernel.Source{Path: patch.Tree}, options)
	build.Undo = patch
	return h.make(ctx, build)
}

func (h Host) make(ctx context.Context, build kernel.Build) (*Guest, error) {
	unlock, err := lock(ctx, build.Dir, h.Progress)
	if err != nil {
		return nil, err
	}
	defer unlock()
	fingerprint, err := build.Fingerprint(ctx)
	if err != nil {
		return nil, err
	}
	record := filepath.Join(build.Dir, "built-"+messages.ID(fingerprint))
	if known, err := load[Guest](record); err == nil {
		if known.host = h; known.isCached() {
			return &known, nil
		}
	}
	if err := errors.Join(require(buildTools), requireCompiler(build.Options), os.MkdirAll(build.Dir, 0o755)); err != nil {
		return nil, err
	}
	if err := build.Make(ctx); err != nil {
		return nil, err
	}
	g, err := h.assemble(ctx, build)
	if err != nil {
		return nil, err
	}
	return g, store(record, *g)
}

func (h Host) build(source kernel.Source, options BuildOptions) kernel.Build {
	name := fmt.Sprintf("%x", sha256.Sum256([]byte(source.Path)))[:12]
	// These change every object, so they get a folder of their own.
	if options.CC() != "gcc" {
		name += "-" + filepath.Base(options.CC())
	}
	if options.Stock {
		name += "-stock"
	}
	return kernel.Build{Source: source, Options: options, Dir: filepath.Join(h.Cache, "builds", name), Progress: h.Progress}
}

// assemble copies what runs need out of the build folder, which the next build
// may change while a campaign goes on. The site table comes last, and so marks
// a guest as whole.
func (h Host) assemble(ctx context.Context, build kernel.Build) (*Guest, error) {
	stripped := filepath.Join(build.Dir, "vmlinux")
	if err := run(ctx, "objcopy", "--strip-all", build.Vmlinux(), stripped); err != nil {
		return nil, err
	}
	vmlinux, err := os.ReadFile(stripped)
	if err != nil {
		return nil, err
	}
	initrd, err := buildInitrd(ctx, filepath.Join(build.Dir, "executor"))
	if err != nil {
		return nil, err
	}
	release, err := build.Release()
	if err != nil {
		return nil, err
	}
	// The kernel holds a hash of its debug information, so a shift of lines gives a new id.
	g := &Guest{ID: messages.ID(fmt.Sprintf("%x %x", sha256.Sum256(vmlinux), sha256.Sum256(initrd))), Release: release, host: h}
	err = errors.Join(os.MkdirAll(g.file(""), 0o755),
		renameio.WriteFile(g.file(kernelPart), vmlinux, 0o644), renameio.WriteFile(g.file(initrdPart), initrd, 0o644))
	if err != nil {
		return nil, err
	}
	h.Progress("reading the kernel's debug information")
	sites, err := debuginfo.Read(build.Vmlinux(), build.Mirror())
	if err != nil {
		return nil, err
	}
	return g, errors.Join(g.keepDebugFile(build.Vmlinux()), store(g.file(sitesPart), sites))
}

// buildInitrd compiles the executor in dir, and packs it as /init.
func buildInitrd(ctx context.Context, dir string) ([]byte, error) {
	if err := errors.Join(os.RemoveAll(dir), os.CopyFS(dir, guest.Source)); err != nil {
		return nil, err
	}
	binary := filepath.Join(dir, "init")
	flags := strings.Fields("-static -no-pie -nostdlib -ffreestanding -fno-stack-protector -O2 -s -Wall -Wextra -Werror -o")
	sources := []string{filepath.Join(dir, "executor", "executor.c"), filepath.Join(dir, "executor", "interpret.c"), filepath.Join(dir, "executor", "workload.c")}
	if err := run(ctx, "gcc", slices.Concat(flags, []string{binary}, sources)...); err != nil {
		return nil, err
	}
	executor, err := os.ReadFile(binary)
	if err != nil {
		return nil, err
	}
	var archive bytes.Buffer
	w := cpio.NewWriter(&archive)
	for _, name := range []string{"mnt", "proc"} {
		err = errors.Join(err, w.WriteHeader(&cpio.Header{Name: name, Mode: cpio.TypeDir | 0o755}))
	}
	err = errors.Join(err, w.WriteHeader(&cpio.Header{Name: "init", Mode: cpio.TypeReg | 0o755, Size: int64(len(executor))}))
	_, writeErr := w.Write(executor)
	err = errors.Join(err, writeErr, w.Close())
	return archive.Bytes(), err
}

func run(ctx context.Context, tool string, args ...string) error {
	if out, err := exec.CommandContext(ctx, tool, args...).CombinedOutput(); err != nil {
		return errors.Join(ctx.Err(), fmt.Errorf("%s failed: %w: %s", tool, err, bytes.TrimSpace(out)))
	}
	return nil
}
