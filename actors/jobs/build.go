package jobs

import (
	"context"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// A Kernel says what to build.
type Kernel struct {
	Source string // a tree or a tarball; by default the tree that the user is in, else Debian's
	vmhost.BuildOptions
}

// options adds those that a file system needs, before the user's own.
func (e *Env) options(k Kernel, fs vmhost.FileSystem) vmhost.BuildOptions {
	k.Kconfig = slices.Concat(fs.Kconfig, k.Kconfig)
	k.Module = e.Module
	return k.BuildOptions
}

// Build builds the guest for a file system, which may be the zero one for those that fsrace has.
// It gets the engine first, so that a failed download does not wait for a kernel.
func (e *Env) Build(ctx context.Context, k Kernel, fs vmhost.FileSystem) (*vmhost.Guest, error) {
	if _, err := vmhost.FindSource(k.Source); err != nil {
		return nil, err
	}
	if e.storageOptions(Existing).Embedded() {
		if err := storage.FetchEngine(ctx, e.Cache, e.Progress.Update); err != nil {
			return nil, err
		}
	}
	return e.buildOn(ctx, e.host(), k, fs)
}

func (e *Env) buildOn(ctx context.Context, host vmhost.Host, k Kernel, fs vmhost.FileSystem) (*vmhost.Guest, error) {
	guest, err := host.Build(ctx, k.Source, e.options(k, fs))
	if err == nil && len(guest.Unseen) > 0 {
		e.Progress.Note(DescribeUnseen(guest.Unseen))
	}
	return guest, err
}

// DescribeUnseen says what it means that some hooks or options are missing.
func DescribeUnseen(unseen []string) string {
	return "in this kernel fsrace does not see, or cannot turn on: " + strings.Join(unseen, "; ") + "\n" +
		"What it reports is still true, but it reaches less, or more of its predictions fail to collide."
}

var npm = vmhost.Need{Name: "npm", Apt: "npm", Dnf: "nodejs-npm", Pacman: "npm"}

// DefaultKernel is what is missing if no kernel is named, and there is none to take.
var DefaultKernel = vmhost.Need{Name: "a kernel source", Apt: "linux-source-6.12"}

// Needs sorts what fsrace needs of this machine. Its error is for a named kernel that is none.
func (e *Env) Needs(k Kernel) (met, missing []vmhost.Need, err error) {
	needs := vmhost.Needs()
	if !storage.HasEngine(e.Cache) {
		needs = append(needs, npm)
	}
	for _, need := range needs {
		if need.Met() {
			met = append(met, need)
		} else {
			missing = append(missing, need)
		}
	}
	if _, err = vmhost.FindSource(k.Source); err != nil && k.Source == "" {
		return met, append(missing, DefaultKernel), nil
	}
	return met, missing, err
}

// TryBuild makes the first part of a build. It returns where the kernel is, and what fsrace would not see in it.
func (e *Env) TryBuild(ctx context.Context, k Kernel) (path string, unseen []string, err error) {
	source, err := vmhost.FindSource(k.Source)
	if err != nil {
		return "", nil, err
	}
	unseen, err = e.host().TryBuild(ctx, source, e.options(k, vmhost.FileSystem{}))
	return source.Path, unseen, err
}
