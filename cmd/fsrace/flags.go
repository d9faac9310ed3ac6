package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func kernelFlag(command *cobra.Command, kernel *string) {
	command.Flags().StringVar(kernel, "kernel", "",
		"a kernel `tree` or tarball (default: the tree that you are in, else Debian's linux-source-6.12)")
}

func buildFlags(command *cobra.Command, options *vmhost.BuildOptions) {
	flags := command.Flags()
	flags.StringSliceVar(&options.Instrument, "instrument", nil, "more `folders` or C files of the kernel to look for races in, such as block or mm/memory.c")
	flags.StringArrayVar(&options.Kconfig, "kconfig", nil, "one more kernel `option`, such as CONFIG_EXT4_DEBUG=y; give it once for each")
	flags.StringVar(&options.Compiler, "cc", "", "the `compiler` for the kernel, such as clang (default: gcc)")
}

// withFileSystem adds the options that a file system needs, before the user's own.
func (a *app) withFileSystem(options vmhost.BuildOptions, fs vmhost.FileSystem) vmhost.BuildOptions {
	options.Kconfig, options.Module = slices.Concat(fs.Kconfig, options.Kconfig), a.module
	return options
}

func jsonFlag(command *cobra.Command, asJSON *bool) {
	command.Flags().BoolVar(asJSON, "json", false, "print JSON Lines")
}

// budgetFlag is a disk budget in bytes.
type budgetFlag uint64

func (b *budgetFlag) Type() string   { return "size" }
func (b *budgetFlag) String() string { return humanize.Bytes(uint64(*b)) }

func (b *budgetFlag) Set(text string) error {
	bytes, err := humanize.ParseBytes(text)
	if err != nil || bytes < storage.MinBudget {
		return fmt.Errorf("give a size such as 10GB, of at least %s", humanize.Bytes(storage.MinBudget))
	}
	*b = budgetFlag(bytes)
	return nil
}

// countFlag is a number from 1 to limit.
type countFlag struct{ n, limit int }

func (c *countFlag) Type() string   { return "N" }
func (c *countFlag) String() string { return strconv.Itoa(c.n) }

func (c *countFlag) Set(text string) error { return c.setFrom(1, text) }

func (c *countFlag) setFrom(least int, text string) (err error) {
	if c.n, err = strconv.Atoi(text); err != nil || c.n < least || c.n > c.limit {
		return fmt.Errorf("give a number from %d to %d", least, c.limit)
	}
	return nil
}

// orNone lets a countFlag be 0 too.
type orNone struct{ *countFlag }

func (o orNone) Set(text string) error { return o.setFrom(0, text) }

// choiceFlag is one of some words.
type choiceFlag struct {
	choice  string
	allowed []string
}

func (c *choiceFlag) Type() string   { return strings.Join(c.allowed, "|") }
func (c *choiceFlag) String() string { return c.choice }

func (c *choiceFlag) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return fmt.Errorf("give one of %s", strings.Join(c.allowed, ", "))
	}
	c.choice = text
	return nil
}

// listFlag is any of some words, with commas between them or in several flags.
type listFlag struct {
	chosen, allowed []string
	given           bool
}

func (l *listFlag) Type() string   { return strings.Join(l.allowed, ",") }
func (l *listFlag) String() string { return strings.Join(l.chosen, ",") }

func (l *listFlag) Set(text string) error {
	if !l.given {
		l.chosen, l.given = nil, true
	}
	for word := range strings.SplitSeq(text, ",") {
		if !slices.Contains(l.allowed, word) {
			return fmt.Errorf("give any of %s", strings.Join(l.allowed, ", "))
		}
		l.chosen = append(l.chosen, word)
	}
	return nil
}
