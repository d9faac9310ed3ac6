package main

import (
	"errors"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/bench"
	"github.com/fsrace/fsrace/corpus/evolve"
)

func (a *app) benchCommand() *cobra.Command {
	var o jobs.Options
	command := &cobra.Command{
		Use:   "bench",
		Short: "Show how many predictions locksets and each family of ordering remove",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			rows, err := bench.Ablate(command.Context(), &a.Env, o)
			if err != nil {
				return err
			}
			return printTable(a, rows, bench.AblationTable(rows))
		},
	}
	flags := command.Flags()
	flags.StringVar(&o.FS, "fs", "ext4", "the file system to run on")
	flags.Var(count(&o.Runs, 10, 100_000), "runs", "how many random programs to check")
	flags.Uint64Var(&o.Seed, "seed", 1, "seed the choice of programs and delays")
	kernelFlag(flags, &o.Kernel)
	a.jsonFlag(command)
	command.AddCommand(a.benchFuzzerCommand(), a.benchKCSANCommand(), a.benchBugsCommand(), a.benchCostsCommand(),
		a.benchSpeedCommand(), a.benchEnduranceCommand())
	return command
}

// newBench adds the flags of a benchmark that runs a campaign for each seed.
func (a *app) newBench(command *cobra.Command, length time.Duration) *bench.Bench {
	b := &bench.Bench{Env: &a.Env, Options: jobs.Options{For: length, Seed: 1}}
	b.Options.FS = "ext4"
	command.Args = cobra.NoArgs
	a.campaignFlags(command, &b.Options)
	command.Flags().Lookup("seed").Usage = "the first seed of the choice of programs and delays"
	return b
}

func seedsFlag(command *cobra.Command, b *bench.Bench) {
	command.Flags().Var(count(&b.Seeds, 3, 100), "seeds", "how many seeds to try, from --seed on")
}

func (a *app) benchFuzzerCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "fuzzer",
		Short: "Show what alias feedback, delays, merging and directed schedules are worth",
		Long: "Run a campaign from an empty corpus for each seed and each part left out, one after\n" +
			"another, each in a work folder that is then deleted. By default that takes 75 minutes.",
	}
	b := a.newBench(command, 5*time.Minute)
	seedsFlag(command, b)
	allowed := append([]evolve.Feature{bench.WholeFuzzer}, evolve.Features()...)
	parts := allowed[:5]
	command.Flags().Var(&partsFlag{chosen: &parts, allowed: allowed}, "without",
		"the parts to leave out, one at a time")
	seeksHarm := command.Flags().Bool("harm", false, "seek harm too, as fuzz does; otherwise there are no intrusions")
	command.RunE = func(command *cobra.Command, _ []string) error {
		var rows []bench.Yield
		err := b.Fuzzer(command.Context(), parts, *seeksHarm, func(row bench.Yield) error {
			rows = append(rows, row)
			return printRows(a, []bench.Yield{row})
		})
		if err != nil || a.asJSON {
			return err
		}
		return printTable(a, rows, bench.YieldTable(rows))
	}
	return command
}

func (a *app) benchKCSANCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "kcsan",
		Short: "Compare fsrace with stock KCSAN, on equal cores and for equal times",
		Long: "Build the same tree with KCSAN in it, try that under several settings, and then run the best of them\n" +
			"and a campaign for each seed, one after another. By default that takes 65 minutes and a kernel build.",
	}
	b := a.newBench(command, 10*time.Minute)
	seedsFlag(command, b)
	var o bench.ContestOptions
	flags := command.Flags()
	flags.DurationVar(&o.Tune, "tune", 30*time.Second,
		"how long to try each of KCSAN's settings; with 0 it takes the one that mostly wins")
	flags.DurationVar(&o.KCSANFor, "kcsan-for", 0,
		"let KCSAN go on for this long, and see when fsrace had nine in ten of all that it found")
	flags.StringVar(&o.Reports, "reports", "", "write each of KCSAN's reports to a file in this `folder`")
	flags.StringVar(&o.Keep, "keep", "",
		"keep KCSAN's results in this `folder`, and do not run it for those that are there")
	flags.StringVar(&o.Known, "known", "", "say when each side found each of the races in this `file`")
	flags.StringVar(&o.Plot, "plot", "", "draw both sides' pairs over time in this SVG `file`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		rounds, err := b.Contest(command.Context(), o)
		if len(rounds) == 0 {
			return err
		}
		return errors.Join(err, printTable(a, rounds, bench.RoundTable(rounds)))
	}
	return command
}

func (a *app) benchCostsCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "costs",
		Short: "Show where a run's time goes, and what storing it takes",
		Long: "For each seed, run a campaign in a new work folder and count the processor time of each process.\n" +
			"Then take programs of 30 calls, and a tenth as many of up to 660,\n" +
			"through the steps of a run, one at a time.",
	}
	b := a.newBench(command, time.Minute)
	seedsFlag(command, b)
	var programs int
	command.Flags().Var(count(&programs, 20, 10_000), "programs", "how many programs to time")
	command.RunE = func(command *cobra.Command, _ []string) error {
		rows, err := b.Costs(command.Context(), programs)
		if err != nil {
			return err
		}
		return printTable(a, rows, bench.CostTable(rows))
	}
	return command
}

func (a *app) benchSpeedCommand() *cobra.Command {
	b := &bench.Bench{Env: &a.Env}
	var other string
	command := &cobra.Command{
		Use:   "speed --against FSRACE",
		Short: "Compare the runs, forced orders and stored bytes of a core with those of another fsrace",
		Long:  "For each seed, run a campaign of each program at the same time, each on one core.",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			rows, err := b.Speeds(command.Context(), other)
			if err != nil {
				return err
			}
			return printTable(a, rows, bench.SpeedTable(rows))
		},
	}
	flags := command.Flags()
	flags.StringVar(&other, "against", "", "the other `program`, such as an earlier release")
	flags.StringVar(&b.Options.FS, "fs", "ext4", "the file system to run on")
	flags.DurationVar(&b.Options.For, "for", 2*time.Minute, "how long each campaign lasts")
	flags.Uint64Var(&b.Options.Seed, "seed", 1, "the first seed of the choice of programs and delays")
	seedsFlag(command, b)
	kernelFlag(flags, &b.Options.Kernel)
	a.jsonFlag(command)
	return command
}

func (a *app) benchEnduranceCommand() *cobra.Command {
	command := &cobra.Command{
		Use:   "endurance",
		Short: "Show whether a long campaign keeps its speed and its memory",
		Long:  "Run one campaign in a work folder that is then deleted, and print a line as each stretch of it ends.",
	}
	b := a.newBench(command, 2*time.Hour)
	var stretches int
	command.Flags().Var(count(&stretches, 12, 10_000), "stretches", "how many equal parts to measure")
	command.RunE = func(command *cobra.Command, _ []string) error {
		header := bench.StretchHeader + "\n"
		return b.Endurance(command.Context(), stretches, func(s bench.Stretch) error {
			defer func() { header = "" }()
			return printRows(a, []bench.Stretch{s}, header+s.String())
		})
	}
	return command
}
