package main

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// ablationJSON is a contract: add keys, and never change one.
type ablationJSON struct {
	FS      string `json:"fs"`
	Without string `json:"without"`
	Races   int    `json:"races"`
	Removed int    `json:"removed"`
}

func (a *app) benchCommand() *cobra.Command {
	var fsName, kernel string
	var seed uint64
	var asJSON bool
	runs := countFlag{10, 100_000}
	command := &cobra.Command{
		Use:   "bench",
		Short: "Show how many predictions locksets and each family of ordering remove",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			fs, err := vmhost.FindFileSystem(fsName)
			if err != nil {
				return err
			}
			guest, err := a.buildOn(ctx, a.host(), kernel, vmhost.BuildOptions{})
			if err != nil {
				return err
			}
			sites, err := guest.Sites()
			if err != nil {
				return err
			}
			return withVM(ctx, guest, fs, func(vm *vmhost.VM) error {
				ablations, err := actors.Ablate(ctx, vm, analysis.NewChecker(fs.Name, sites), runs.n, seed, a.progress.update)
				if a.progress.clear(); err != nil {
					return err
				}
				return printAblations(fs.Name, ablations, asJSON)
			})
		},
	}
	command.Flags().StringVar(&fsName, "fs", "ext4", "the file system to run on")
	command.Flags().Var(&runs, "runs", "how many random programs to check")
	command.Flags().Uint64Var(&seed, "seed", 1, "seed the choice of programs and delays")
	kernelFlag(command, &kernel)
	jsonFlag(command, &asJSON)
	command.AddCommand(a.benchFuzzerCommand(), a.benchKCSANCommand(), a.benchCostsCommand(), a.benchEnduranceCommand())
	return command
}

func printAblations(fs string, ablations []actors.Ablation, asJSON bool) error {
	var rows []ablationJSON
	for _, ablation := range ablations {
		rows = append(rows, ablationJSON{fs, ablation.Without, ablation.Races, ablation.Races - ablations[0].Races})
	}
	return printRows(rows, asJSON, "WITHOUT\tRACES PREDICTED\tOF WHICH IT REMOVES", func(r ablationJSON) string {
		return fmt.Sprintf("%s\t%d\t%d", r.Without, r.Races, r.Removed)
	})
}

// seedsFlag returns the loop over a benchmark's seeds, which sets f.seed to each.
func seedsFlag(command *cobra.Command, f *campaignFlags, seeds *countFlag) func(measure func() error) error {
	command.Flags().Var(seeds, "seeds", "how many seeds to try, from --seed on (default there: 1)")
	return func(measure func() error) (err error) {
		if !command.Flags().Changed("seed") {
			f.seed = 1
		}
		for last := f.seed + uint64(seeds.n); err == nil && f.seed < last; f.seed++ {
			err = measure()
		}
		return err
	}
}

// inScratchFolder prepares a campaign in a work folder that is then deleted.
func (a *app) inScratchFolder(ctx context.Context, f *campaignFlags, use func(*app, *storage.Store, *plan) error) (err error) {
	scratch := *a
	scratch.servers = serverFlags{}
	if scratch.workdir, err = os.MkdirTemp("", "fsrace-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch.workdir)
	p, err := scratch.prepare(ctx, f, nil)
	if err != nil {
		return err
	}
	return scratch.withStore(ctx, true, func(store *storage.Store) error { return use(&scratch, store, p) })
}

// spread gives the mean of some figures and their range, with three digits or as whole numbers.
func spread(values []float64) string {
	text := func(value float64) string {
		if value >= 100 {
			return fmt.Sprintf("%.0f", value)
		}
		return fmt.Sprintf("%.3g", value)
	}
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return fmt.Sprintf("%s (%s-%s)", text(sum/float64(len(values))), text(slices.Min(values)), text(slices.Max(values)))
}
