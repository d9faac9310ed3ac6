package main

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/pflag"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
)

func kernelFlag(flags *pflag.FlagSet, kernel *jobs.Kernel) {
	flags.StringVar(&kernel.Source, "kernel", "",
		"a kernel `tree` or tarball (default: the tree that you are in, else Debian's linux-source-6.12)")
}

func buildFlags(flags *pflag.FlagSet, kernel *jobs.Kernel) {
	kernelFlag(flags, kernel)
	flags.StringSliceVar(&kernel.Instrument, "instrument", nil,
		"more `folders` or C files of the kernel to look for races in, such as block or mm/memory.c")
	flags.StringArrayVar(&kernel.Kconfig, "kconfig", nil,
		"one more kernel `option`, such as CONFIG_EXT4_DEBUG=y; give it once for each")
	flags.StringVar(&kernel.Compiler, "cc", "", "the `compiler` for the kernel, such as clang (default: gcc)")
}

func listenFlags(flags *pflag.FlagSet, at *access.Listen, address, usage string) {
	flags.StringVar(&at.Address, "listen", address, usage)
	flags.StringVar(&at.Cert, "tls-cert", "", "require TLS there, with the certificate in this PEM `file`")
	flags.StringVar(&at.Key, "tls-key", "", "the PEM `file` of that certificate's key")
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

// countFlag is a number within limits.
type countFlag struct {
	n           *int
	least, most int
}

// count sets a number to its default, and returns the flag that takes it from 1 up.
func count(n *int, byDefault, most int) *countFlag {
	*n = byDefault
	return &countFlag{n, 1, most}
}

func (c *countFlag) Type() string   { return "N" }
func (c *countFlag) String() string { return strconv.Itoa(*c.n) }

func (c *countFlag) Set(text string) (err error) {
	if *c.n, err = strconv.Atoi(text); err != nil || *c.n < c.least || *c.n > c.most {
		return fmt.Errorf("give a number from %d to %d", c.least, c.most)
	}
	return nil
}

// choiceFlag is one of some words.
type choiceFlag struct {
	choice  *string
	allowed []string
}

func (c choiceFlag) Type() string   { return strings.Join(c.allowed, "|") }
func (c choiceFlag) String() string { return *c.choice }

func (c choiceFlag) Set(text string) error {
	if !slices.Contains(c.allowed, text) {
		return fmt.Errorf("give one of %s", strings.Join(c.allowed, ", "))
	}
	*c.choice = text
	return nil
}

// partsFlag is any of the fuzzer's parts, with commas between them or in several flags.
type partsFlag struct {
	chosen  *[]evolve.Feature
	allowed []evolve.Feature
	given   bool
}

func joinParts(parts []evolve.Feature, separator string) string {
	return strings.Join(mapped(parts, func(part evolve.Feature) string { return string(part) }), separator)
}

func (p *partsFlag) Type() string   { return joinParts(p.allowed, ",") }
func (p *partsFlag) String() string { return joinParts(*p.chosen, ",") }

func (p *partsFlag) Set(text string) error {
	if !p.given {
		*p.chosen, p.given = nil, true
	}
	for word := range strings.SplitSeq(text, ",") {
		if !slices.Contains(p.allowed, evolve.Feature(word)) {
			return fmt.Errorf("give any of %s", joinParts(p.allowed, ", "))
		}
		*p.chosen = append(*p.chosen, evolve.Feature(word))
	}
	return nil
}
