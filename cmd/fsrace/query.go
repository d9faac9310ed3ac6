package main

import (
	"cmp"
	"fmt"
	"os"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
)

func (a *app) sqlCommand() *cobra.Command {
	var format string
	command := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Query runs, calls, accesses, locks, coverage, the corpus and findings with ClickHouse SQL",
		Example: `  fsrace sql 'SELECT kind, status, count() FROM findings GROUP BY kind, status'
  fsrace sql 'SELECT function, count() FROM accesses WHERE run_id = 1 AND is_write GROUP BY function'`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			usual := "TSV"
			if a.asJSON {
				usual = "JSONEachRow"
			} else if isTerminal(os.Stdout) {
				usual = "PrettyCompactNoEscapes"
			}
			return a.Query(command.Context(), a, args[0], cmp.Or(format, usual))
		},
	}
	command.Flags().StringVar(&format, "format", "",
		"a ClickHouse output `format`, such as CSVWithNames (default: a table on a terminal, else TSV)")
	a.jsonFlag(command)
	return command
}

func (a *app) coverageCommand() *cobra.Command {
	fs, by := "", jobs.Groupings[0]
	command := &cobra.Command{
		Use:   "coverage [PLACE...]",
		Short: "Count the basic blocks that each file system's campaigns reached, on its latest kernel",
		Long: "Count the basic blocks that each file system's campaigns reached, on its latest kernel.\n\n" +
			"A PLACE is a folder or a file of the kernel tree. With none, it is the file system's own code.\n" +
			"ORDERS counts the orders that were forced with a context parked in that place.\n" +
			"`fsrace export --format lcov` writes the blocks by line.",
		RunE: func(command *cobra.Command, places []string) error {
			rows, err := a.CountBlocks(command.Context(), fs, places, by)
			if err != nil {
				return err
			}
			return printTable(a, rows, tableOf("FS\tPLACE\tREACHED\tBLOCKS\tSHARE\tORDERS", rows, blockLine))
		},
	}
	command.Flags().StringVar(&fs, "fs", "", "only this file system")
	command.Flags().Var(choiceFlag{&by, jobs.Groupings}, "by", "what each line counts")
	a.jsonFlag(command)
	return command
}

func blockLine(c jobs.BlockCount) string {
	return fmt.Sprintf("%s\t%s\t%d\t%d\t%s\t%d",
		c.FS, c.Place, c.Reached, c.Blocks, percent(c.Reached, c.Blocks), c.Orders)
}
