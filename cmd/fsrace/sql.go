package main

import (
	"os"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/storage"
)

func (a *app) sqlCommand() *cobra.Command {
	var format string
	var asJSON bool
	command := &cobra.Command{
		Use:   "sql QUERY",
		Short: "Query runs, calls, accesses, locks, coverage, the corpus and races with ClickHouse SQL",
		Example: `  fsrace sql 'SELECT kind, count() FROM coverage GROUP BY kind'
  fsrace sql 'SELECT function, count() FROM accesses WHERE run_id = 1 AND is_write GROUP BY function'`,
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			switch {
			case format != "":
			case asJSON:
				format = "JSONEachRow"
			case isTerminal(os.Stdout):
				format = "PrettyCompactNoEscapes"
			default:
				format = "TSV"
			}
			ctx := command.Context()
			return a.withStore(ctx, false, func(store *storage.Store) error {
				if err := a.refreshViews(ctx, store); err != nil {
					return err
				}
				return store.Query(ctx, args[0], format, os.Stdout)
			})
		},
	}
	command.Flags().StringVar(&format, "format", "", "a ClickHouse output `format`, such as CSVWithNames (default: a table on a terminal, else TSV)")
	jsonFlag(command, &asJSON)
	return command
}
