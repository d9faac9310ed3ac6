package main

import (
	"context"
	"os"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/storage"
)

const wholeFuzzer = "nothing"

// trialJSON is a contract: add keys, and never change one.
type trialJSON struct {
	FS        string `json:"fs"`
	Without   string `json:"without"`
	Seed      uint64 `json:"seed"`
	Runs      int    `json:"runs"`
	Blocks    int    `json:"blocks"`
	Branches  int    `json:"branches"`
	Aliases   int    `json:"aliases"`
	Confirmed int    `json:"confirmed"`
	Collided  int    `json:"collided"`
}

func (a *app) benchFuzzerCommand() *cobra.Command {
	seeds, ablations := countFlag{3, 100}, listFlag{allowed: append([]string{wholeFuzzer}, featureNames()...)}
	ablations.chosen = ablations.allowed[:5]
	command := &cobra.Command{
		Use:   "fuzzer",
		Short: "Show what alias feedback, delays, merging and directed schedules are worth",
		Long: "Run a campaign from an empty corpus for each seed and each part left out, one after\n" +
			"another, each in a work folder that is then deleted. By default that takes 75 minutes.",
		Args: cobra.NoArgs,
	}
	f := addCampaignFlags(command, "ext4", 5*time.Minute)
	eachSeed := seedsFlag(command, f, &seeds)
	command.Flags().Var(&ablations, "without", "the parts to leave out, one at a time")
	command.RunE = func(command *cobra.Command, _ []string) error {
		var rows []trialJSON
		f.empty = true
		err := eachSeed(func() error {
			for _, without := range ablations.chosen {
				f.without.chosen = []string{without}
				row, err := a.benchOnce(command.Context(), f)
				if a.progress.clear(); err == nil && f.asJSON {
					err = printJSON(os.Stdout, []trialJSON{row})
				}
				if rows = append(rows, row); err != nil {
					return err
				}
			}
			return nil
		})
		if err != nil || f.asJSON {
			return err
		}
		return printTrials(rows, ablations.chosen)
	}
	return command
}

func (a *app) benchOnce(ctx context.Context, f *campaignFlags) (row trialJSON, err error) {
	a.progress.note("without " + f.without.chosen[0])
	err = a.inScratchFolder(ctx, f, func(scratch *app, store *storage.Store, p *plan) error {
		status, err := scratch.takeTurns(ctx, store, p)
		if row = (trialJSON{FS: p.targets[0].Name, Without: f.without.chosen[0], Seed: f.seed, Runs: status.Runs}); err != nil {
			return err
		}
		return row.count(ctx, store, p)
	})
	return row, err
}

func (row *trialJSON) count(ctx context.Context, store *storage.Store, p *plan) error {
	reached, err := actors.ReadCoverage(ctx, store, p.campaigns...)
	if err != nil {
		return err
	}
	row.Branches, row.Aliases = reached.Len()
	row.Blocks = p.blocks(reached).Reached
	findings, err := actors.ReadFindings(ctx, store, nil, p.campaigns...)
	row.Confirmed = len(findings.Shown().Races)
	for _, race := range findings.Races {
		if race.Confirmed {
			row.Collided++
		}
	}
	return err
}

// printTrials gives the mean over the seeds, and their range.
func printTrials(rows []trialJSON, ablations []string) error {
	return printRows(ablations, false, "WITHOUT\tRUNS\tBLOCKS\tBRANCH EDGES\tALIAS PAIRS\tCONFIRMED\tCOLLIDED", func(without string) string {
		var columns [6][]float64
		for _, r := range rows {
			for i, n := range [...]int{r.Runs, r.Blocks, r.Branches, r.Aliases, r.Confirmed, r.Collided} {
				if r.Without == without {
					columns[i] = append(columns[i], float64(n))
				}
			}
		}
		line := without
		for _, column := range columns {
			line += "\t" + spread(column)
		}
		return line
	})
}

func featureNames() (names []string) {
	for _, feature := range corpus.Features() {
		names = append(names, string(feature))
	}
	return names
}
