package kernel

import (
	"context"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// The first four are on in a usual strict build, and allnoconfig would turn them off. Each race need be printed only once.
var stockOptions = []string{
	"CONFIG_KCSAN_EARLY_ENABLE=y", "CONFIG_KCSAN_DELAY_RANDOMIZE=y", "CONFIG_KCSAN_SKIP_WATCH_RANDOMIZE=y", "CONFIG_KCSAN_INTERRUPT_WATCHER=y",
	"CONFIG_KCSAN_REPORT_ONCE_IN_MS=600000",
}

// configure does what tinyconfig and merge_config.sh do, in one pass of Kconfig.
func (b Build) configure(ctx context.Context) error {
	ours, err := b.defaults()
	if err != nil {
		return err
	}
	fragment := filepath.Join(b.Dir, "wanted.config")
	if err := os.WriteFile(fragment, []byte(strings.Join(slices.Concat(ours, b.Options.Kconfig), "\n")+"\n"), 0o644); err != nil {
		return err
	}
	if err := b.make(ctx, func(string) {}, "KCONFIG_ALLCONFIG="+fragment, "allnoconfig"); err != nil {
		return err
	}
	text, err := os.ReadFile(filepath.Join(b.objects(), ".config"))
	if err != nil {
		return err
	}
	return b.Options.verify(ours, strings.Split(string(text), "\n"))
}

// defaults returns the lines of the tree's smallest configuration and of the guest's,
// less those that the user turns off. Turning CONFIG_XFS_FS off takes CONFIG_XFS_QUOTA along.
func (b Build) defaults() ([]string, error) {
	tiny, _ := os.ReadFile(filepath.Join(b.Mirror(), "kernel/configs/tiny-base.config")) // what its absence breaks, verify reports
	ours, err := guest.Source.ReadFile("kernel.config")
	lines := strings.Split(string(tiny)+string(ours), "\n")
	for _, line := range b.Options.Kconfig {
		name, value, _ := strings.Cut(line, "=")
		lines = slices.DeleteFunc(lines, func(ours string) bool {
			return strings.HasPrefix(ours, name+"=") || value == "n" && strings.HasPrefix(ours, strings.TrimSuffix(name, "_FS")+"_")
		})
	}
	if b.Options.Stock {
		// KCSAN has no use for lockdep's annotations.
		lines = append(slices.DeleteFunc(lines, func(line string) bool { return line == "CONFIG_DEBUG_LOCK_ALLOC=y" }), stockOptions...)
	}
	return lines, err
}

// verify compares what was asked for with what Kconfig made of it.
func (o Options) verify(ours, got []string) error {
	for _, line := range o.Kconfig {
		name, off := strings.CutSuffix(line, "=n")
		if off && slices.ContainsFunc(got, func(line string) bool { return strings.HasPrefix(line, name+"=") }) {
			return fmt.Errorf("%w: Kconfig keeps %s on, since another option selects it: turn that one off", ErrBadOption, name)
		} else if !off && !slices.Contains(got, line) {
			return fmt.Errorf("%w: Kconfig dropped %s: check its spelling, and add the options that it depends on", ErrBadOption, line)
		}
	}
	for _, line := range ours {
		if strings.HasPrefix(line, "CONFIG_") && !slices.Contains(got, line) {
			return fmt.Errorf("%w: this tree, %s and your options do not allow %s, which the guest needs: docs/guest.md says what has been run", ErrBadOption, o.CC(), line)
		}
	}
	return nil
}
