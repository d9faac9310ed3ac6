package main

import (
	"cmp"
	"errors"
	"fmt"
	"math"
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
)

const maxVMs = 1024

// campaignFlags are what fuzz, run, serve and bench have in common.
type campaignFlags struct {
	targetFlags
	evolutionFlags
	duration time.Duration
	seed     uint64
	runs     countFlag
	vms      countFlag
	repeats  countFlag
	maxDisk  budgetFlag
	asJSON   bool
	share    bool               // the machine, for workers
	schedule *messages.Schedule // that came with the one program
}

func addCampaignFlags(command *cobra.Command, defaultFS string, defaultDuration time.Duration) *campaignFlags {
	f := &campaignFlags{
		runs: countFlag{0, math.MaxInt32}, vms: countFlag{runtime.NumCPU(), maxVMs}, maxDisk: 10 * humanize.GByte,
	}
	f.targetFlags.add(command)
	flags := command.Flags()
	flags.DurationVar(&f.duration, "for", defaultDuration, "stop after this long, such as 10m, building aside; without it a campaign has no limit")
	flags.Var(&f.runs, "runs", "stop each campaign after at least this many runs")
	flags.Uint64Var(&f.seed, "seed", 0, "seed the choice of programs and delays (default: at random)")
	flags.Var(&f.vms, "vms", "how many VMs to run, at about 400 MB each")
	flags.Var(&f.maxDisk, "max-disk", "the work folder's disk budget; old traces go to keep within it")
	jsonFlag(command, &f.asJSON)
	command.PreRunE = func(*cobra.Command, []string) error {
		if !flags.Changed("seed") {
			f.seed = uint64(rand.Uint32())
		}
		if flags.Changed("for") && f.duration <= 0 {
			return badInput{errors.New("--for must be more than zero: give a time such as 10m, or leave it out for no limit")}
		}
		f.readEnvironment(command)
		f.fs = cmp.Or(f.fs, defaultFS)
		return nil
	}
	return f
}

// evolutionFlags say how programs evolve.
type evolutionFlags struct {
	threads, repeat, modify, extend countFlag
	calls, focusOn, favoured        []string
	without                         listFlag
	empty                           bool
}

func (f *evolutionFlags) add(command *cobra.Command) {
	const mostTries = 1_000_000
	paper := corpus.PaperLimits()
	f.threads, f.without = countFlag{3, corpus.MaxThreads}, listFlag{allowed: featureNames()}
	f.repeat, f.modify, f.extend = countFlag{paper.Repeat, mostTries}, countFlag{paper.Modify, mostTries}, countFlag{paper.Extend, mostTries}
	flags := command.Flags()
	flags.Var(&f.threads, "threads", "how many threads a program has")
	flags.Var(&f.repeat, "repeat-tries", "the fruitless tries after which a program gets no more new delays")
	flags.Var(&f.modify, "modify-tries", "the fruitless tries after which it is no longer mutated or shuffled")
	flags.Var(&f.extend, "extend-tries", "the fruitless tries after which no more calls are added or deleted")
	flags.StringSliceVar(&f.calls, "calls", nil, "make programs of the calls with these `names` alone, and of those that they need")
	flags.StringSliceVar(&f.focusOn, "focus", nil, "steer toward the functions, files or fields of these `names`, and confirm only their races")
	flags.Var(&f.without, "without", "leave parts of the fuzzer out")
	flags.BoolVar(&f.empty, "empty", false, "start a new campaign with neither the shipped seeds nor an earlier campaign's")
}

func (f *evolutionFlags) policy(target actors.Target) corpus.Policy {
	p := corpus.Policy{
		Target: target.Programs(f.calls...), Threads: f.threads.n,
		Limits: corpus.Limits{Repeat: f.repeat.n, Modify: f.modify.n, Extend: f.extend.n},
	}
	p.Target.Favoured = f.favoured
	for _, name := range f.without.chosen {
		p.Without = append(p.Without, corpus.Feature(name))
	}
	return p
}

func (a *app) fuzzCommand() *cobra.Command {
	var report string
	var n nightly
	command := &cobra.Command{
		Use:   "fuzz --fs NAME",
		Short: "Run or resume a campaign, and print its confirmed races",
		Example: "  fsrace fuzz --fs ext4 --for 10m\n  fsrace fuzz --report dmesg.txt\n  fsrace fuzz --module ~/myfs\n" +
			"  fsrace fuzz --fs ext4 --for 1h --baseline ext4.baseline --fail-on-new",
		Args: cobra.NoArgs,
	}
	f := addCampaignFlags(command, "", 0)
	f.evolutionFlags.add(command)
	n.addFlags(command)
	command.Flags().StringVar(&report, "report", "", "reproduce each KCSAN report in this `file`, or in stdin for -; --for is then for each, and 4m by default")
	for _, other := range []string{"baseline", "fail-on-new", "junit", "focus"} {
		command.MarkFlagsMutuallyExclusive("report", other)
	}
	command.RunE = func(command *cobra.Command, _ []string) error {
		switch ctx := command.Context(); {
		case report != "":
			return a.reproduce(ctx, f, report)
		case n.wanted():
			return a.nightly(ctx, f, &n)
		default:
			return a.campaign(ctx, f, nil)
		}
	}
	return command
}

func (a *app) runCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "run FILE --fs NAME",
		Short: "Explore, check and confirm one program",
		Long: "Run one program under many schedules, confirm the races that they predict, and print those.\n\n" +
			"Each line of FILE is a thread and a call:\n\n" +
			"  1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n  1: write(fd, 4096)\n  2: fstat(fd)\n\n" +
			"FILE may also be a syzkaller program. The calls are:\n\n  " + strings.Join(corpus.Calls(), "\n  "),
		Args: cobra.ExactArgs(1),
	}
	f := addCampaignFlags(command, "", 0)
	f.repeats = countFlag{30, 1_000_000}
	command.Flags().Var(&f.repeats, "schedules", "how many random schedules to try")
	command.RunE = func(command *cobra.Command, args []string) error {
		imported, err := readPrograms(args[0])
		if err != nil {
			return badInput{err}
		}
		for _, loss := range losses(args[0], imported) {
			a.progress.note(loss.String())
		}
		program, err := imported.One(args[0])
		if err != nil {
			return badInput{err}
		}
		f.schedule = imported.Schedule
		return a.campaign(command.Context(), f, program)
	}
	return command
}

func readPrograms(name string) (corpus.Imported, error) {
	if name == "-" {
		return corpus.Import("stdin", os.Stdin)
	}
	file, err := os.Open(name)
	if err != nil {
		return corpus.Imported{}, fmt.Errorf("%w: name a program file, as `fsrace run --help` describes", err)
	}
	defer file.Close()
	return corpus.Import(name, file)
}
