package kernel

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/vmhost/guest"
)

// newNames has what later kernels call an option.
var newNames = map[string]string{"CONFIG_PROC_SYSCTL=y": "CONFIG_SYSCTL=y"}

// untestedCiphers spares each boot their self-tests. Later kernels lack the option, and make none unasked.
const untestedCiphers = "CONFIG_CRYPTO_MANAGER_DISABLE_TESTS=y"

// configure does what tinyconfig and merge_config.sh do, in one pass of Kconfig.
// It returns the lines of optional.config that the tree does not allow.
func (b *Build) configure(ctx context.Context) (dropped []string, err error) {
	tiny, _ := os.ReadFile(filepath.Join(b.Mirror(), "kernel/configs/tiny-base.config")) // verify reports what it lacks
	needed, neededErr := guest.Source.ReadFile("needed.config")
	optional, optionalErr := guest.Source.ReadFile("optional.config")
	if err := errors.Join(neededErr, optionalErr); err != nil {
		return nil, err
	}
	flavour := flavours[b.Options.Stock]
	must := append(slices.DeleteFunc(b.Options.leave(string(tiny)+string(needed)), flavour.drops), flavour.needed...)
	may := append(b.Options.leave(string(optional)), flavour.optional...)
	wanted := slices.Concat(must, may, slices.Sorted(maps.Values(newNames)), []string{untestedCiphers}, b.Options.Kconfig)
	fragment := filepath.Join(b.Dir, "wanted.config")
	if err := os.WriteFile(fragment, []byte(strings.Join(wanted, "\n")+"\n"), 0o644); err != nil {
		return nil, err
	}
	if err := b.make(ctx, func(string) {}, "KCONFIG_ALLCONFIG="+fragment, "allnoconfig"); err != nil {
		return nil, err
	}
	text, err := os.ReadFile(filepath.Join(b.objects(), ".config"))
	if err != nil {
		return nil, err
	}
	got := strings.Split(string(text), "\n")
	return lacked(may, got), b.Options.verify(must, got)
}

// leave returns the lines of a configuration that the user has not set otherwise.
// Turning CONFIG_XFS_FS off takes CONFIG_XFS_QUOTA along.
func (o Options) leave(config string) []string {
	lines := strings.Split(config, "\n")
	for _, line := range o.Kconfig {
		name, value, _ := strings.Cut(line, "=")
		lines = slices.DeleteFunc(lines, func(ours string) bool {
			return strings.HasPrefix(ours, name+"=") ||
				value == "n" && strings.HasPrefix(ours, strings.TrimSuffix(name, "_FS")+"_")
		})
	}
	return lines
}

// lacked returns the options that were asked for and that Kconfig dropped.
func lacked(asked, got []string) []string {
	return slices.DeleteFunc(slices.Clone(asked), func(line string) bool {
		return !strings.HasPrefix(line, "CONFIG_") ||
			slices.Contains(got, line) || slices.Contains(got, cmp.Or(newNames[line], line))
	})
}

// verify compares what was asked for with what Kconfig made of it.
func (o Options) verify(needed, got []string) error {
	for _, line := range o.Kconfig {
		name, off := strings.CutSuffix(line, "=n")
		if off && slices.ContainsFunc(got, func(line string) bool { return strings.HasPrefix(line, name+"=") }) {
			return fmt.Errorf("%w: Kconfig keeps %s on, since another option selects it: turn that one off",
				ErrBadOption, name)
		} else if !off && !slices.Contains(got, line) {
			return fmt.Errorf("%w: Kconfig dropped %s: check its spelling, and add the options that it depends on",
				ErrBadOption, line)
		}
	}
	if dropped := lacked(needed, got); len(dropped) > 0 {
		return fmt.Errorf("%w: this tree, %s and your options do not allow %s, which the guest needs: "+
			"docs/guide/kernels.md says what has been run", ErrBadOption, o.CC(), strings.Join(dropped, ", "))
	}
	return nil
}
