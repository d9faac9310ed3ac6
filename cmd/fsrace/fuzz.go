package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"runtime"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// campaignFlags are what fuzz and run have in common.
type campaignFlags struct {
	fs, kernel string
	duration   time.Duration
	seed       uint64
	vms        countFlag
	repeats    countFlag
	accel      accelFlag
	maxDisk    budgetFlag
	asJSON     bool
}

func addCampaignFlags(command *cobra.Command) *campaignFlags {
	f := &campaignFlags{vms: countFlag{runtime.NumCPU(), 1024}, accel: accelFlag(vmhost.Auto), maxDisk: 10 * humanize.GByte}
	flags := command.Flags()
	flags.StringVar(&f.fs, "fs", "", "the file system to test: "+strings.Join(vmhost.FileSystemNames(), ", "))
	flags.DurationVar(&f.duration, "for", 0, "stop after this long, such as 10m, building aside (default: no limit)")
	flags.Uint64Var(&f.seed, "seed", 0, "seed the choice of programs and delays (default: at random)")
	flags.Var(&f.vms, "vms", "how many VMs to run, at about 400 MB each")
	flags.Var(&f.accel, "accel", "how to run the guest; only under tcg do runs repeat exactly")
	flags.Var(&f.maxDisk, "max-disk", "the work folder's disk budget; old traces go to keep within it")
	kernelFlag(command, &f.kernel)
	jsonFlag(command, &f.asJSON)
	command.PreRunE = func(*cobra.Command, []string) error {
		if !flags.Changed("seed") {
			f.seed = uint64(rand.Uint32())
		}
		if flags.Changed("for") && f.duration <= 0 {
			return badInput{errors.New("--for must be more than zero: give a time such as 10m, or leave it out for no limit")}
		}
		if f.fs == "" {
			return badInput{fmt.Errorf("no file system named: give --fs one of %s", strings.Join(vmhost.FileSystemNames(), ", "))}
		}
		return nil
	}
	return f
}

func (a *app) fuzzCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fuzz --fs NAME",
		Short: "Run or resume a campaign, and print its confirmed races",
		Args:  cobra.NoArgs,
	}
	f := addCampaignFlags(command)
	command.RunE = func(command *cobra.Command, _ []string) error { return a.campaign(command.Context(), f, nil) }
	return command
}

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run FILE --fs NAME",
		Short: "Explore, check and confirm one program",
		Long: "Run one program under many schedules, confirm the races that they predict, and print those.\n\n" +
			"Each line of FILE is a thread and a call:\n\n" +
			"  1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n  1: write(fd, 4096)\n  2: fstat(fd)\n\n" +
			"The calls are:\n\n  " + strings.Join(corpus.Calls(), "\n  "),
		Args: cobra.ExactArgs(1),
	}
	f := addCampaignFlags(command)
	f.repeats = countFlag{30, 1_000_000}
	command.Flags().Var(&f.repeats, "schedules", "how many random schedules to try")
	command.RunE = func(command *cobra.Command, args []string) error {
		program, err := readProgram(args[0])
		if err != nil {
			return badInput{err}
		}
		return a.campaign(command.Context(), f, program)
	}
	return command
}

func readProgram(name string) (*messages.Program, error) {
	if name == "-" {
		return corpus.Parse("stdin", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, fmt.Errorf("%w: name a program file, as `fsrace run --help` describes", err)
	}
	defer file.Close()
	return corpus.Parse(name, file)
}

func (a *app) campaign(ctx context.Context, f *campaignFlags, program *messages.Program) error {
	suppressions, err := a.readSuppressions()
	if err != nil {
		return err
	}
	options, err := a.prepare(ctx, f, program)
	if err != nil {
		return err
	}
	return a.withStore(ctx, true, func(store *storage.Store) error {
		options.Store = store
		identity := options.Identity
		a.progress.note(fmt.Sprintf("campaign %s: %s on Linux %s, %s under %s, seed %d",
			identity.Id, identity.Fs, identity.KernelRelease, plural(options.VMs, "VM"), options.Machine.Accel(), options.Seed))
		status, err := actors.Run(ctx, options)
		if err != nil {
			return err
		}
		findings, err := actors.ReadFindings(context.WithoutCancel(ctx), store, suppressions, identity)
		if err != nil {
			return err
		}
		a.progress.clear()
		err = printFindings(os.Stdout, findings.Shown(), f.asJSON)
		a.progress.note(a.summary(status, findings))
		return err
	})
}

// prepare checks all that is quick to check, and only then builds and boots.
func (a *app) prepare(ctx context.Context, f *campaignFlags, program *messages.Program) (o actors.Options, err error) {
	fs, err := vmhost.FindFileSystem(f.fs)
	if err != nil {
		return o, err
	}
	if _, err := vmhost.CheckSource(f.kernel); err != nil {
		return o, err
	}
	if err := errors.Join(vmhost.CheckRunTools(fs), storage.Prepare(a.storageOptions(true))); err != nil {
		return o, err
	}
	guest, err := a.build(ctx, f.kernel)
	if err != nil {
		return o, err
	}
	o = actors.Options{
		VMs: f.vms.n, Seed: f.seed, Repeats: f.repeats.n, For: f.duration, MaxDisk: uint64(f.maxDisk),
		Report: func(s actors.Status) { a.progress.update(statusLine(fs.Name, s)) }, Warn: a.progress.note,
	}
	var errs [3]error
	o.Identity, errs[0] = actors.Identify(guest, fs, program)
	o.Sites, errs[1] = guest.Sites()
	o.Machine, errs[2] = guest.Machine(ctx, fs, vmhost.Accel(f.accel))
	return o, errors.Join(errs[:]...)
}
