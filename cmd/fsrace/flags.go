package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func kernelFlag(command *cobra.Command, kernel *string) {
	command.Flags().StringVar(kernel, "kernel", "",
		"a kernel `tree` or tarball (default: the tree that you are in, else Debian's linux-source-6.12)")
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

type accelFlag vmhost.Accel

func (a *accelFlag) Type() string   { return "auto|tcg|kvm" }
func (a *accelFlag) String() string { return string(*a) }

func (a *accelFlag) Set(text string) error {
	if !slices.Contains([]vmhost.Accel{vmhost.Auto, vmhost.TCG, vmhost.KVM}, vmhost.Accel(text)) {
		return errors.New("give auto, tcg or kvm")
	}
	*a = accelFlag(text)
	return nil
}

// countFlag is a number from 1 to limit.
type countFlag struct{ n, limit int }

func (c *countFlag) Type() string   { return "N" }
func (c *countFlag) String() string { return strconv.Itoa(c.n) }

func (c *countFlag) Set(text string) (err error) {
	if c.n, err = strconv.Atoi(text); err != nil || c.n < 1 || c.n > c.limit {
		return fmt.Errorf("give a number from 1 to %d", c.limit)
	}
	return nil
}
