// Package kernel builds the instrumented kernel from a tree or a tarball,
// without writing to either.
package kernel

import (
	"context"
	"errors"
	"fmt"
	"os"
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
		return Source{}, fmt.Errorf("the working directory is %w, and %s is missing: "+
			"install Debian's linux-source-6.12, or pass --kernel TREE",
			ErrNotKernel, DefaultTarball)
	}
	return Find(DefaultTarball)
}

func notKernel(name, cause string) error {
	return fmt.Errorf("%s is %w (%s): give --kernel the top of a kernel tree, or a tarball of one",
		name, ErrNotKernel, cause)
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

// Tree returns the source as a folder, unpacking a tarball if need be. The caller keeps others from doing so too.
func (b *Build) Tree(ctx context.Context) (string, error) {
	if tree, ready := b.Unpacked(); ready {
		return tree, nil
	}
	info, err := os.Stat(b.Source.Path)
	if err != nil {
		return "", err
	}
	b.Progress("unpacking " + b.Source.Path)
	tree := filepath.Join(b.SourceDir, "tree")
	if err := errors.Join(os.RemoveAll(tree+".stamp"), os.RemoveAll(tree)); err != nil {
		return "", err
	}
	if err := unpack(ctx, b.Source.Path, tree); err != nil {
		return "", err
	}
	return tree, os.WriteFile(tree+".stamp", []byte(stamp(info)), 0o644)
}

// Unpacked returns the source as a folder, if that takes no work.
func (b *Build) Unpacked() (tree string, ready bool) {
	if !b.Source.Tarball {
		return b.Source.Path, true
	}
	tree = filepath.Join(b.SourceDir, "tree")
	unpacked, _ := os.ReadFile(tree + ".stamp")
	info, err := os.Stat(b.Source.Path)
	return tree, err == nil && string(unpacked) == stamp(info)
}

// unpack extracts a tarball into dir. An interrupted extraction leaves no dir.
func unpack(ctx context.Context, tarball, dir string) error {
	partial := dir + ".partial"
	if err := errors.Join(os.RemoveAll(partial), os.MkdirAll(partial, 0o755)); err != nil {
		return err
	}
	defer os.RemoveAll(partial)
	tar := command(ctx, "tar", "--extract", "--no-same-owner", "--strip-components=1",
		"--file", tarball, "--directory", partial)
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
