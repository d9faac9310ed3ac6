// Package kernel builds the instrumented kernel from a tree or a tarball,
// without writing to either.
package kernel

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

// DefaultTarball is where Debian's linux-source-6.12 puts the kernel.
const DefaultTarball = "/usr/src/linux-source-6.12.tar.xz"

// ErrNotKernel marks a path that holds no kernel source.
var ErrNotKernel = errors.New("not a Linux source tree or tarball")

// A Source is a kernel tree or a tarball of one.
type Source struct {
	Path    string // absolute
	Tarball bool
}

// Find resolves what the user named. With no name it takes the kernel tree
// around the working directory, and failing that DefaultTarball.
func Find(name string) (Source, error) {
	if name == "" {
		return findDefault()
	}
	abs, err := filepath.Abs(name)
	if err == nil {
		abs, err = filepath.EvalSymlinks(abs)
	}
	if err != nil {
		return Source{}, notKernel(name, "it does not exist or cannot be read")
	}
	if info, err := os.Stat(abs); err == nil && info.Mode().IsRegular() {
		return Source{Path: abs, Tarball: true}, nil
	}
	if lacks := lacking(abs); lacks != "" {
		return Source{}, notKernel(name, "it has no "+lacks)
	}
	return Source{Path: abs}, nil
}

func findDefault() (Source, error) {
	for dir, _ := os.Getwd(); len(dir) > 1; dir = filepath.Dir(dir) {
		if lacking(dir) == "" {
			return Find(dir)
		}
	}
	if _, err := os.Stat(DefaultTarball); err != nil {
		return Source{}, fmt.Errorf("the working directory is %w, and %s is missing: install Debian's linux-source-6.12, or pass --kernel TREE",
			ErrNotKernel, DefaultTarball)
	}
	return Find(DefaultTarball)
}

func notKernel(name, cause string) error {
	return fmt.Errorf("%s is %w (%s): give --kernel the top of a kernel tree, or a tarball of one", name, ErrNotKernel, cause)
}

// lacking names a file that every kernel tree has and dir has not.
func lacking(dir string) string {
	for _, name := range []string{"Kbuild", "Kconfig", "Makefile", "arch/x86/Kconfig", "fs/namei.c"} {
		if _, err := os.Stat(filepath.Join(dir, name)); err != nil {
			return name
		}
	}
	return ""
}

// CheckHooks reports the hooks that have no place in a tree.
func CheckHooks(tree string) error {
	_, err := mirror{tree: tree}.ownFiles()
	return err
}

// unpack extracts a tarball into dir. An interrupted extraction leaves no dir.
func unpack(ctx context.Context, tarball, dir string) error {
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	tar := command(ctx, "tar", "--extract", "--no-same-owner", "--strip-components=1", "--file", tarball, "--directory", partial)
	if out, err := tar.CombinedOutput(); ctx.Err() != nil {
		return ctx.Err()
	} else if err != nil {
		cause, _, _ := strings.Cut(string(out), "\n")
		return notKernel(tarball, cause)
	}
	if lacks := lacking(partial); lacks != "" {
		return notKernel(tarball, "it has no "+lacks)
	}
	return os.Rename(partial, dir)
}

// A manifest maps each source file to its size and time of change.
type manifest map[string]string

func stamp(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

// scan lists the sources of a tree, without what an in-tree build left there.
func scan(ctx context.Context, tree string) (manifest, error) {
	ignored := gitIgnored(ctx, tree)
	files := manifest{}
	err := fs.WalkDir(os.DirFS(tree), ".", func(name string, entry fs.DirEntry, err error) error {
		if err != nil || name == "." {
			return err
		}
		skip := ignored[name] || isBuildProduct(name)
		if entry.IsDir() && (skip || isWorkFolder(tree, name)) {
			return fs.SkipDir
		}
		if entry.IsDir() || skip {
			return ctx.Err()
		}
		info, err := entry.Info()
		if err == nil {
			files[name] = stamp(info)
		}
		return err
	})
	return files, err
}

// gitIgnored is empty unless tree is the top of a git checkout.
func gitIgnored(ctx context.Context, tree string) map[string]bool {
	ignored := map[string]bool{}
	if _, err := os.Stat(filepath.Join(tree, ".git")); err != nil {
		return ignored
	}
	// Without git, or if it fails, isBuildProduct still covers what matters.
	out, _ := exec.CommandContext(ctx, "git", "-C", tree, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory").Output()
	for name := range bytes.SplitSeq(out, []byte{0}) {
		ignored[strings.TrimSuffix(string(name), "/")] = true
	}
	return ignored
}

func isBuildProduct(name string) bool {
	base := path.Base(name)
	switch path.Ext(base) {
	case ".o", ".a", ".ko", ".mod", ".order", ".symvers":
		return true
	}
	return base[0] == '.' || strings.HasSuffix(base, ".mod.c") || name == base && strings.HasPrefix(base, "vmlinux") ||
		name == "include/config" || strings.HasSuffix(name, "include/generated")
}

// isWorkFolder spots a folder that tags itself as data, as work folders do.
// One inside the tree changes all the time, and must not cause a rebuild.
func isWorkFolder(tree, name string) bool {
	_, err := os.Lstat(filepath.Join(tree, name, "fsrace-workdir"))
	return err == nil
}
