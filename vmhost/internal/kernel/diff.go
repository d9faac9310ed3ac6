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
	"regexp"
	"strings"
)

// A Diff is a unified diff, as `patch -p1` takes it at the top of a tree.
type Diff struct {
	Name string // of its file, for errors
	Text string
}

var diffHeader = regexp.MustCompile(`(?m)^--- (\S+).*\n\+\+\+ (\S+).*\n@@ `)

// files returns those that the diff names, as paths within the tree.
func (d Diff) files() (names []string, err error) {
	for _, header := range diffHeader.FindAllStringSubmatch(d.Text, -1) {
		for _, written := range header[1:] {
			if written == os.DevNull {
				continue
			}
			_, name, _ := strings.Cut(written, "/")
			if !filepath.IsLocal(name) {
				return nil, fmt.Errorf("%w: %s names %s, which is no file within the tree: "+
					"write its paths as `git diff` does, such as a/fs/open.c", ErrBadOption, d.Name, written)
			}
			names = append(names, path.Clean(name))
		}
	}
	if len(names) == 0 {
		return nil, fmt.Errorf("%w: %s changes no file: write it with `git diff` or `diff -u`", ErrBadOption, d.Name)
	}
	return names, nil
}

// apply runs patch on copies of the files, and returns them. One that the diff deletes is left empty.
func (d Diff) apply(ctx context.Context, read func(name string) []byte) (map[string][]byte, error) {
	names, err := d.files()
	if err != nil {
		return nil, err
	}
	dir, err := os.MkdirTemp("", "fsrace-diff-")
	if err != nil {
		return nil, err
	}
	defer os.RemoveAll(dir)
	for _, name := range names {
		if text, to := read(name), filepath.Join(dir, name); text != nil {
			if err := errors.Join(os.MkdirAll(filepath.Dir(to), 0o755), os.WriteFile(to, text, 0o644)); err != nil {
				return nil, err
			}
		}
	}
	if err := d.runPatch(ctx, dir); err != nil {
		return nil, err
	}
	files := map[string][]byte{}
	for _, name := range names {
		if files[name], err = os.ReadFile(filepath.Join(dir, name)); err != nil && !errors.Is(err, fs.ErrNotExist) {
			return nil, err
		}
	}
	return files, nil
}

var patchComplaint = regexp.MustCompile(`(?m)^(?:patching file|Hunk .* FAILED|can't find file|patch: |The next).*`)

func (d Diff) runPatch(ctx context.Context, dir string) error {
	// Without --force, patch would ask whether to reverse a diff that the tree already has.
	patch := command(ctx, "patch", "--strip=1", "--unified", "--force", "--directory", dir)
	patch.Env = []string{"LC_ALL=C"}
	patch.Stdin = strings.NewReader(d.Text)
	out, err := patch.CombinedOutput()
	switch {
	case ctx.Err() != nil:
		return ctx.Err()
	case errors.Is(err, exec.ErrNotFound):
		return fmt.Errorf("this machine lacks patch, which applies %s: install the package of that name", d.Name)
	case err != nil:
		return fmt.Errorf("%w: %s does not apply:\n  %s\n"+
			"give --kernel the source that it was written for, or mend it until `patch -p1` takes it",
			ErrBadOption, d.Name, bytes.Join(patchComplaint.FindAll(out, -1), []byte("\n  ")))
	default:
		return nil
	}
}

func (c *contents) patched(ctx context.Context, diffs []Diff) (*contents, error) {
	for _, diff := range diffs {
		files, err := diff.apply(ctx, c.read)
		if err != nil {
			return nil, err
		}
		c = c.with(files)
	}
	return c, nil
}

// CheckDiffs fails if a build would, because its diffs do not apply. It reads only the files that they name.
func (b *Build) CheckDiffs(ctx context.Context) error {
	tree, err := b.Tree(ctx)
	if err != nil {
		return err
	}
	module, err := moduleFiles(ctx, b.Options.Module)
	if err != nil {
		return err
	}
	_, err = (&contents{tree: tree}).with(module).patched(ctx, b.Options.Diffs)
	return err
}
