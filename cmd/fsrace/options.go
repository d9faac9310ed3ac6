package main

import (
	"cmp"
	"math"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

const (
	maxVMs   = 1024
	maxTries = 1_000_000
	vmsUsage = "how many VMs to run, at about 400 MB each"
)

// campaignFlags adds those that every command with a campaign has. What o holds already is the default.
func (a *app) campaignFlags(command *cobra.Command, o *jobs.Options) {
	flags, defaultFS := command.Flags(), o.FS
	targetFlags(flags, &o.TargetOptions)
	o.MaxDisk = 10 * humanize.GByte
	o.Report = func(target string, status campaign.Status) { a.progress.Update(statusLine(target, status)) }
	flags.DurationVar(&o.For, "for", o.For,
		"stop after this long, such as 10m, building aside; without it a campaign has no limit")
	flags.Var(count(&o.Runs, 0, math.MaxInt32), "runs", "stop each campaign after at least this many runs")
	flags.Uint64Var(&o.Seed, "seed", o.Seed, "seed the choice of programs and delays (default: at random)")
	flags.Var(count(&o.VMs, runtime.NumCPU(), maxVMs), "vms", vmsUsage)
	flags.Var((*budgetFlag)(&o.MaxDisk), "max-disk", "the work folder's disk budget; old traces go to keep within it")
	a.jsonFlag(command)
	command.PreRunE = func(*cobra.Command, []string) error {
		if !flags.Changed("seed") {
			o.Seed = cmp.Or(o.Seed, uint64(rand.Uint32()))
		}
		if flags.Changed("for") && o.For <= 0 {
			return jobs.BadInputf("--for must be more than zero: give a time such as 10m, or leave it out for no limit")
		}
		readXfstestsVariables(flags, &o.TargetOptions)
		o.FS = cmp.Or(o.FS, defaultFS)
		return nil
	}
}

func targetFlags(flags *pflag.FlagSet, o *jobs.TargetOptions) {
	flags.StringVar(&o.FS, "fs", "",
		"the file system to test: "+strings.Join(vmhost.FileSystemNames(), ", ")+" (default: $FSTYP)")
	flags.StringSliceVar(&o.Profiles, "profile", nil,
		"the `names` of the mkfs and mount profiles that take turns, or all; \"fsrace profiles\" lists them")
	flags.StringSliceVar(&o.Extras, "extra", nil,
		"add the extras of these `names` to each profile: "+strings.Join(messages.Extras(), ", "))
	flags.StringVar(&o.MkfsOptions, "mkfs-options", "", "more `options` for mkfs (default: $MKFS_OPTIONS)")
	flags.StringVar(&o.MountOptions, "mount-options", "", "more mount `options` (default: $MOUNT_OPTIONS)")
	flags.StringVar(&o.Image, "image", "", "start each run from a copy of this image `file`, in place of a new one")
	flags.BoolVar(&o.Fresh, "fresh", false, "leave a new image empty, without the files that ageing adds")
	buildFlags(flags, &o.Kernel)
}

// readXfstestsVariables takes them where no flag says otherwise. Their
// options are for $FSTYP, so they do not carry over to another file system.
func readXfstestsVariables(flags *pflag.FlagSet, o *jobs.TargetOptions) {
	fstyp := os.Getenv("FSTYP")
	o.FS = cmp.Or(o.FS, fstyp)
	if fstyp != "" && !strings.EqualFold(o.FS, fstyp) {
		return
	}
	if !flags.Changed("mkfs-options") && o.Image == "" {
		o.MkfsOptions = os.Getenv("MKFS_OPTIONS")
	}
	if !flags.Changed("mount-options") {
		o.MountOptions = os.Getenv("MOUNT_OPTIONS")
	}
}

func evolutionFlags(flags *pflag.FlagSet, o *jobs.Options) {
	paper := evolve.PaperLimits()
	flags.Var(count(&o.Threads, 0, corpus.MaxThreads), "threads",
		"the most threads that a program has (default 3, and 8 for an intrusion)")
	flags.Var(count(&o.Limits.Repeat, paper.Repeat, maxTries), "repeat-tries",
		"the fruitless tries after which a program gets no more new delays")
	flags.Var(count(&o.Limits.Modify, paper.Modify, maxTries), "modify-tries",
		"the fruitless tries after which it is no longer mutated or shuffled")
	flags.Var(count(&o.Limits.Extend, paper.Extend, maxTries), "extend-tries",
		"the fruitless tries after which no more calls are added or deleted")
	flags.StringSliceVar(&o.Calls, "calls", nil,
		"make programs of the calls with these `names` alone, and of those that they need")
	flags.StringSliceVar(&o.Focus, "focus", nil,
		"steer toward the functions, files or fields of these `names`, and confirm only their races")
	flags.Var(&partsFlag{chosen: &o.Without, allowed: evolve.Features()}, "without", "leave parts of the fuzzer out")
	flags.BoolVar(&o.Empty, "empty", false,
		"start a new campaign with neither the shipped seeds nor an earlier campaign's")
}
