package kernel

import (
	"bytes"
	"context"
	"fmt"
	"io/fs"
	"os"
	"os/exec"
	"path"
	"path/filepath"
	"strings"
)

func stamp(info fs.FileInfo) string {
	return fmt.Sprint(info.Size(), " ", info.ModTime().UnixNano())
}

// scan returns the stamp of each source file of a tree, and leaves out what an in-tree build left there.
func scan(ctx context.Context, tree string) (map[string]string, error) {
	ignored := gitIgnored(ctx, tree)
	stamps := map[string]string{}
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
		// A link counts as what it leads to, and one that leads nowhere is of no use to a build.
		if info, err := os.Stat(filepath.Join(tree, name)); err == nil && (info.IsDir() || info.Mode().IsRegular()) {
			stamps[name] = stamp(info)
		}
		return nil
	})
	return stamps, err
}

// readEntry returns what a file that scan listed holds. For a link to a folder, that is where it leads.
func readEntry(tree, name string) ([]byte, error) {
	if info, err := os.Stat(filepath.Join(tree, name)); err != nil || !info.IsDir() {
		return os.ReadFile(filepath.Join(tree, name))
	}
	target, err := os.Readlink(filepath.Join(tree, name))
	if fromTop := path.Join(path.Dir(name), target); !path.IsAbs(target) && !filepath.IsLocal(fromTop) {
		target = filepath.Join(tree, fromTop)
	}
	return []byte(target), err
}

// gitIgnored is empty unless tree is the top of a git checkout.
func gitIgnored(ctx context.Context, tree string) map[string]bool {
	ignored := map[string]bool{}
	if _, err := os.Stat(filepath.Join(tree, ".git")); err != nil {
		return ignored
	}
	args := []string{"-C", tree, "ls-files", "-z", "--others", "--ignored", "--exclude-standard", "--directory"}
	for _, name := range topSources(tree) {
		args = append(args, "--exclude=!/"+name)
	}
	// Without git, or if it fails, isBuildProduct still covers what matters.
	out, _ := exec.CommandContext(ctx, "git", args...).Output()
	for name := range bytes.SplitSeq(out, []byte{0}) {
		ignored[strings.TrimSuffix(string(name), "/")] = true
	}
	return ignored
}

// topSources names what a build needs of the top of a tree, whatever git is told to ignore.
// A distribution's .gitignore may name all of it.
func topSources(tree string) []string {
	names := []string{"Kbuild", "Kconfig", "Makefile", "include"}
	for _, pattern := range []string{"*/Kconfig", "*/Makefile"} {
		found, _ := fs.Glob(os.DirFS(tree), pattern) // the pattern is sound
		for _, name := range found {
			names = append(names, path.Dir(name))
		}
	}
	return names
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
