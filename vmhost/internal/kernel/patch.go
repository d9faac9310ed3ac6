package kernel

import (
	"bytes"
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os/exec"
	"regexp"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Patch is what a git tree, with its uncommitted changes, has over a base.
type Patch struct {
	Tree, Base string // the base is a commit's hash
	Hunks      []messages.Hunk
	before     map[string][]byte // the files that it changes or deletes, as the base has them
}

// sources returns the source files as they were before the patch, which may be nil.
func (p *Patch) sources() map[string][]byte {
	if p == nil {
		return nil
	}
	files := maps.Clone(p.before)
	maps.DeleteFunc(files, func(name string, _ []byte) bool { return isBuildProduct(name) })
	return files
}

var hunkHeader = regexp.MustCompile(`(?m)^@@ -\S+ \+(\d+)(?:,(\d+))? @@`)

// ReadPatch only reads: without the option that git is given, even a diff would refresh the index.
func ReadPatch(ctx context.Context, source Source, base string) (*Patch, error) {
	p := &Patch{Tree: source.Path, before: map[string][]byte{}}
	if source.Tarball {
		return nil, fmt.Errorf("%w: %s has no history: run in a git tree, or name one with --kernel",
			ErrNotKernel, source.Path)
	}
	hash, err := p.git(ctx, "rev-parse", "--verify", "--end-of-options", base+"^{commit}")
	if err != nil {
		return nil, fmt.Errorf("%w: --base %q is no commit of %s (%w): give one such as HEAD~1 or origin/master",
			ErrBadOption, base, source.Path, err)
	}
	p.Base = string(bytes.TrimSpace(hash))
	status, err := p.diff(ctx, "--name-status", "-z", p.Base)
	if err != nil {
		return nil, err
	}
	for words := strings.Split(string(status), "\x00"); len(words) > 2; words = words[2:] {
		if err := p.addFile(ctx, words[1], words[0] == "A"); err != nil {
			return nil, err
		}
	}
	return p, nil
}

func (p *Patch) addFile(ctx context.Context, file string, added bool) (err error) {
	if !added {
		p.before[file], err = p.git(ctx, "cat-file", "blob", p.Base+":./"+file)
		if err != nil {
			return err
		}
	}
	diff, err := p.diff(ctx, "--unified=0", p.Base, "--", file)
	for _, match := range hunkHeader.FindAllStringSubmatch(string(diff), -1) {
		first, _ := strconv.Atoi(match[1])
		lines, _ := strconv.Atoi(cmp.Or(match[2], "1"))
		if lines == 0 {
			lines = 2 // what it only deletes lay between these
		}
		p.Hunks = append(p.Hunks, messages.Hunk{File: file, First: uint32(first), Last: uint32(first + lines - 1)})
	}
	return err
}

func (p *Patch) diff(ctx context.Context, args ...string) ([]byte, error) {
	plain := []string{"diff", "--no-ext-diff", "--no-textconv", "--no-color", "--no-renames", "--relative"}
	return p.git(ctx, append(plain, args...)...)
}

// Commit names the commit since the base that last touched a line, or failing that its file. It is empty if none has.
func (p *Patch) Commit(ctx context.Context, file string, line uint32) string {
	describe := func(args ...string) string {
		subject, _ := p.git(ctx, append([]string{"log", "-1", "--no-show-signature", `--format=%h ("%s")`}, args...)...)
		return string(bytes.TrimSpace(subject))
	}
	for _, hunk := range p.Hunks {
		if !hunk.Has(file, line) {
			continue
		}
		blame, _ := p.git(ctx, "blame", "--porcelain", "-L", fmt.Sprint(line, ",", line), "--", file)
		if hash, _, _ := strings.Cut(string(blame), " "); strings.Trim(hash, "0") == "" {
			return ""
		} else if commit := describe(p.Base + ".." + hash); commit != "" {
			return commit
		}
	}
	return describe(p.Base+"..HEAD", "--", file)
}

func (p *Patch) git(ctx context.Context, args ...string) ([]byte, error) {
	options := []string{"--no-optional-locks", "--literal-pathspecs", "-c", "diff.autoRefreshIndex=false", "-C", p.Tree}
	out, err := exec.CommandContext(ctx, "git", append(options, args...)...).Output()
	if exit, failed := errors.AsType[*exec.ExitError](err); failed {
		err = fmt.Errorf("git %s: %s", args[0], bytes.TrimSpace(exit.Stderr))
	}
	return out, err
}
