package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"os"
	"path"
	"path/filepath"
	"regexp"
	"slices"
	"strings"
)

// Options are what a user adds to the guest's kernel.
type Options struct {
	Kconfig    []string // lines such as CONFIG_EXFAT_FS=y
	Instrument []string // folders and C files of the tree
	Compiler   string   // such as clang or gcc-13; gcc if it is empty
	Module     string   // the folder of a module's source, which is linked in and instrumented
	Stock      Stock    // what takes the place of the runtime, to compare with
	Diffs      []Diff   // applied in this order to the mirror, and never to the source
}

// A Stock names the kernel's own detectors that a build has. The empty one has the runtime.
type Stock string

// The flavours of a stock kernel.
const (
	StockKCSAN Stock = "kcsan"
	StockKASAN Stock = "kasan" // with lockdep and the detector of hung tasks
)

// CC is the compiler's name.
func (o Options) CC() string { return cmp.Or(o.Compiler, "gcc") }

// toolchain names the options that change every object.
func (o Options) toolchain() string {
	return filepath.Base(o.CC()) + flavours[o.Stock].suffix
}

func (o Options) hooks() hookSet {
	if o.Stock != "" {
		return stockHooks
	}
	return hooks
}

func (o Options) runtimeDir() string {
	if o.Stock != "" {
		return stockDir
	}
	return runtimeDir
}

// ErrBadOption marks Options that no build can meet.
var ErrBadOption = errors.New("cannot build this kernel")

var (
	// The name goes to make, for which most other characters have a meaning.
	plainPath   = regexp.MustCompile(`^\w[\w.-]*(/\w[\w.-]*)*$`)
	kconfigLine = regexp.MustCompile(`^CONFIG_\w+=.+$`)
	// The runtime calls into these while it records, or they run before it can.
	beneathRuntime = []string{"arch", "init", "kernel"}
)

// Check is the part of checking the options that needs no kernel source.
func (o Options) Check() error {
	if !plainPath.MatchString(strings.TrimPrefix(o.CC(), "/")) {
		return fmt.Errorf("%w: --cc %q is no compiler's name: give one such as clang or gcc-13",
			ErrBadOption, o.Compiler)
	}
	if _, err := moduleFiles(context.Background(), o.Module); err != nil {
		return err
	}
	for _, line := range o.Kconfig {
		if !kconfigLine.MatchString(line) {
			return fmt.Errorf("%w: %q is no kernel option: write one as CONFIG_NAME=y or CONFIG_NAME=VALUE",
				ErrBadOption, line)
		}
	}
	for _, name := range o.Instrument {
		top, _, _ := strings.Cut(path.Clean(name), "/")
		if !plainPath.MatchString(path.Clean(name)) {
			return fmt.Errorf("%w: --instrument %q is no path within the tree: give one such as block or mm/memory.c",
				ErrBadOption, name)
		}
		if slices.Contains(beneathRuntime, top) {
			return fmt.Errorf("%w: %s cannot be instrumented, since the runtime itself runs on %s: leave it out",
				ErrBadOption, name, strings.Join(beneathRuntime, ", "))
		}
	}
	return nil
}

// scope returns make's patterns for the objects that are instrumented besides the usual ones.
func (o Options) scope(tree string) (string, error) {
	var patterns []string
	for _, name := range o.Instrument {
		info, err := os.Stat(filepath.Join(tree, name))
		if stem, isSource := strings.CutSuffix(path.Clean(name), ".c"); err == nil && info.IsDir() {
			patterns = append(patterns, path.Clean(name)+"/%")
		} else if err == nil && isSource {
			patterns = append(patterns, stem+".o")
		} else {
			return "", fmt.Errorf("%w: the tree has no folder or C file %s: check --instrument", ErrBadOption, name)
		}
	}
	return strings.Join(patterns, " "), nil
}
