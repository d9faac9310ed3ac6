package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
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
			guest, err := a.host().Build(ctx, kernel)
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
	command.AddCommand(a.benchFuzzerCommand(), a.benchKCSANCommand())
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
