package main

import (
	"context"
	"encoding/json"
	"fmt"
	"io"
	"os"
	"strings"
	"text/tabwriter"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) racesCommand() *cobra.Command {
	var all, asJSON bool
	command := &cobra.Command{
		Use:   "races",
		Short: "List the confirmed races, and the kernel's crashes",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			findings, err := a.findings(command.Context())
			if err != nil {
				return err
			}
			listed := findings
			if !all {
				listed = findings.Shown()
			}
			err = printFindings(os.Stdout, listed, asJSON)
			if more := len(findings.Races) - len(listed.Races); !asJSON && (more > 0 || len(listed.Races) == 0) {
				a.progress.note(fmt.Sprintf("%s; --all adds %d hidden or only predicted", plural(len(listed.Races), "race"), more))
			}
			return err
		},
	}
	command.Flags().BoolVar(&all, "all", false, "also list races that are hidden or only predicted")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Print the report of a race or a crash",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			findings, err := a.findings(command.Context())
			if err != nil {
				return err
			}
			return findings.Report(os.Stdout, args[0])
		},
	}
}

func (a *app) findings(ctx context.Context) (findings actors.Findings, err error) {
	err = a.withStore(ctx, false, func(store *storage.Store) error {
		campaigns, err := store.Campaigns(ctx)
		if err == nil {
			findings, err = actors.ReadFindings(ctx, store, campaigns...)
		}
		return err
	})
	return findings, err
}

// raceJSON is a contract: add keys, and never change one.
type raceJSON struct {
	ID        string   `json:"id"`
	FS        string   `json:"fs"`
	Status    string   `json:"status"`
	Functions []string `json:"functions"`
	Field     string   `json:"field"`
	HiddenBy  string   `json:"hidden_by"`
	Locations []string `json:"locations"`
	Campaign  string   `json:"campaign"`
	RunID     uint64   `json:"run_id"`
}

func printFindings(w io.Writer, findings actors.Findings, asJSON bool) error {
	if !asJSON {
		return printTable(w, findings)
	}
	lines := json.NewEncoder(w)
	for _, r := range findings.Races {
		locations := []string{analysis.Location(r.First), analysis.Location(r.Second)}
		err := lines.Encode(raceJSON{r.Id, r.Fs, analysis.Status(r.Race), r.Functions, r.Field, r.HiddenBy, locations, r.Campaign.Id, r.RunId})
		if err != nil {
			return err
		}
	}
	return nil
}

func printTable(w io.Writer, findings actors.Findings) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	if len(findings.Races)+len(findings.Crashes) > 0 {
		fmt.Fprintln(table, "ID\tFS\tSTATUS\tWHERE")
	}
	for _, r := range findings.Races {
		where := strings.Join(r.Functions, " / ")
		if r.HiddenBy != "" {
			where += " (hidden by " + r.HiddenBy + ")"
		}
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\n", r.Id, r.Fs, analysis.Status(r.Race), where)
	}
	for _, c := range findings.Crashes {
		fmt.Fprintf(table, "%s\t%s\tcrash\t%s\n", c.Id, c.Campaign.Fs, c.Title)
	}
	return table.Flush()
}
