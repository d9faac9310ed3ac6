package kernel

import (
	"bytes"
	"context"
	"maps"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// runtimeDir is the folder of the kernel that the runtime takes over, and stockDir the one that a stock build adds.
const runtimeDir, stockDir = "kernel/kcsan", "kernel/fsrace"

// instrument returns the user's code with the runtime, and with every hook that has a place and is not skipped.
func (o Options) instrument(source *contents, skipped []string) (*contents, hooked, error) {
	own := map[string][]byte{o.runtimeDir() + "/features.h": featureHeader(source.read)}
	layers := []string{"runtime"}
	if o.Stock != "" {
		layers = append(layers, "stock")
	}
	for _, layer := range layers {
		entries, err := guest.Source.ReadDir(layer)
		if err != nil {
			return nil, hooked{}, err
		}
		for _, entry := range entries {
			text, err := guest.Source.ReadFile(path.Join(layer, entry.Name()))
			if err != nil {
				return nil, hooked{}, err
			}
			own[path.Join(o.runtimeDir(), entry.Name())] = text
		}
	}
	source = source.with(own)
	placed, err := o.hooks().apply(source.read, skipped)
	if err != nil {
		return nil, hooked{}, err
	}
	maps.Copy(own, placed.files)
	placed.files = own
	return source.with(own), placed, nil
}

// A trial records which optional hooks did not compile.
type trial struct {
	Of     string // a hash of the files with all hooks in place
	Broken []string
}

// placeHooks leaves the mirror configured, with the hooks that have a place and compile there.
// It returns the subjects of the others, and the optional lines of the configuration that were dropped.
func (b *Build) placeHooks(ctx context.Context, source *contents) (unseen []string, err error) {
	_, placed, err := b.Options.instrument(source, nil)
	if err != nil {
		return nil, err
	}
	record := filepath.Join(b.Dir, "hooks")
	tried := recall[trial](record)
	hash := new(contents).with(placed.files).files.hash()
	if tried.Of == hash {
		_, unseen, err = b.layOut(ctx, source, tried.Broken)
		return unseen, err
	}
	tried = trial{Of: hash}
	for {
		placed, unseen, err := b.layOut(ctx, source, tried.Broken)
		if err != nil {
			return nil, err
		}
		blamed, err := b.compileHooks(ctx, placed)
		if err == nil {
			return unseen, keep(record, tried)
		}
		if len(blamed) == 0 || ctx.Err() != nil {
			return nil, err
		}
		tried.Broken = append(tried.Broken, blamed...)
		// Whoever ports those hooks needs the compiler's words.
		if err := os.Rename(b.log(), filepath.Join(b.Dir, "hooks.log")); err != nil {
			return nil, err
		}
	}
}

func (b *Build) layOut(ctx context.Context, source *contents, skipped []string) (_ hooked, unseen []string, err error) {
	want, placed, err := b.Options.instrument(source, skipped)
	if err != nil {
		return placed, nil, err
	}
	b.Progress("mirroring the kernel source")
	if err := mirror(b.Mirror()).update(ctx, want); err != nil {
		return placed, nil, err
	}
	b.Progress("configuring the kernel")
	dropped, err := b.configure(ctx)
	return placed, slices.Concat(placed.unseen, dropped), err
}

var diagnostic = regexp.MustCompile(`^(\S+?):(\d+):\d+: (?:fatal )?(error|warning|note):`)

// compileHooks compiles the runtime and the files that carry hooks. None is under test, so a mistake in the user's
// file system cannot pass for a hook's. If that fails, it names the optional hooks on the lines that the errors cite.
func (b *Build) compileHooks(ctx context.Context, placed hooked) (blamed []string, err error) {
	b.Progress("compiling the hooks")
	args := []string{"--keep-going", b.Options.runtimeDir() + "/"}
	for _, name := range slices.Sorted(maps.Keys(placed.files)) {
		if path.Ext(name) == ".c" && path.Dir(name) != b.Options.runtimeDir() {
			args = append(args, b.source.objectOf(name))
		}
	}
	inError := false
	err = b.compile(ctx, func(line string) {
		match := diagnostic.FindStringSubmatch(line)
		if match == nil {
			return
		}
		// An error within a macro is followed by notes that lead to where it was used.
		inError = match[3] == "error" || match[3] == "note" && inError
		number, _ := strconv.Atoi(match[2]) // the pattern has checked it
		if subject := placed.owner(path.Clean(match[1]), number); inError && subject != "" {
			blamed = append(blamed, subject)
		}
	}, args...)
	return blamed, err
}

// objectOf returns the object that a C file goes into. The scheduler's files include each other, and some of those
// do not compile alone.
func (c *contents) objectOf(name string) string {
	include := []byte(`include "` + path.Base(name) + `"`)
	for other := range c.files {
		if path.Ext(other) == ".c" && path.Dir(other) == path.Dir(name) && bytes.Contains(c.read(other), include) {
			return strings.TrimSuffix(other, ".c") + ".o"
		}
	}
	return strings.TrimSuffix(name, ".c") + ".o"
}
