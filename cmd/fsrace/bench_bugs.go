package main

import (
	"errors"
	"runtime"
	"time"

	"github.com/dustin/go-humanize"
	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/bench"
)

func (a *app) benchBugsCommand() *cobra.Command {
	b := bench.Bench{Env: &a.Env, Options: jobs.Options{
		MaxDisk: 10 * humanize.GByte,
		Report:  func(target string, status campaign.Status) { a.progress.Update(statusLine(target, status)) },
	}}
	o := bench.BugsOptions{Side: bench.BothSides}
	command := &cobra.Command{
		Use:   "bugs DIR",
		Short: "Show how soon fsrace finds known bugs, and how soon a stock kernel with KASAN and lockdep does",
		Long: "DIR has a table bugs.tsv with the columns id, fs, profile and kind, and ID.patch for each row.\n" +
			"For each bug, build the kernel with its patch and run a campaign until that finds it. Then run the\n" +
			"same programs in a stock kernel. By default each side takes up to 30 minutes for each bug.",
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			if b.Options.For <= 0 {
				return jobs.BadInputf("--for must be more than zero: give a time such as 30m")
			}
			o.Dir = args[0]
			results, err := b.Bugs(command.Context(), o)
			if len(results) == 0 {
				return err
			}
			return errors.Join(err, printTable(a, results, bench.BugTable(results)))
		},
	}
	flags := command.Flags()
	flags.DurationVar(&b.Options.For, "for", 30*time.Minute, "each side's time for a bug, building and judging aside")
	flags.Uint64Var(&b.Options.Seed, "seed", 1, "seed the choice of programs and delays")
	flags.Var(count(&b.Options.VMs, runtime.NumCPU(), maxVMs), "vms", "how many VMs each side runs")
	flags.BoolVar(&b.Options.Empty, "empty", false, "start each campaign without the shipped seeds")
	flags.StringSliceVar(&o.Only, "only", nil, "look for the bugs with these `ids` alone")
	flags.BoolVar(&o.Together, "together", false,
		"give fsrace one kernel with all the patches, and one campaign for each file system and profile")
	sides := []string{bench.BothSides, bench.FsraceSide, bench.StockSide, bench.StressSide, bench.NeitherSide}
	flags.Var(choiceFlag{&o.Side, sides}, "side", "which to run; none only prints what is kept")
	flags.StringVar(&o.Xfstests, "xfstests", "",
		"add a side on which the stock kernel runs the fsstress and fsx of this built `tree`, each followed by fsck")
	flags.StringVar(&o.Keep, "keep", "",
		"keep results, programs and findings in this `folder`, and do not run what has a result there")
	flags.BoolVar(&o.Again, "again", false, "run what has a kept result too, and replace that")
	flags.BoolVar(&o.Serial, "stock-serial", false,
		"emulate the stock kernel's processors on one thread, as fsrace's are, and not on one each")
	buildFlags(flags, &b.Options.Kernel)
	a.jsonFlag(command)
	return command
}
