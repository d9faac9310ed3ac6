package main

import (
	"fmt"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) racesCommand() *cobra.Command {
	var all, rules bool
	list := func(_ *storage.Store, findings *query.Findings) error {
		switch {
		case rules:
			counts := findings.RuleCounts()
			return printTable(a, counts, tableOf("RULE\tCONFIRMED\tPREDICTED\tREASON", counts, ruleLine))
		case all:
			return a.printFindings(findings.Entries)
		case !a.asJSON:
			defer a.progress.Note(tally(findings.Entries) + "; --all lists them all" + harmNotice(findings.Entries))
		}
		return a.printFindings(findings.Shown())
	}
	command := &cobra.Command{
		Use:   "races",
		Short: "List the findings: crashes first, and then the confirmed races by field",
		Args:  cobra.NoArgs,
		RunE:  func(command *cobra.Command, _ []string) error { return a.WithFindings(command.Context(), list) },
	}
	command.Flags().BoolVar(&all, "all", false, "also list those that are hidden or only predicted")
	command.Flags().BoolVar(&rules, "rules", false, "list the rules instead, with how many findings each hides")
	a.jsonFlag(command)
	return command
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Print the report of a finding",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.WithFindings(command.Context(), func(_ *storage.Store, findings *query.Findings) error {
				entry, err := findings.Find(args[0])
				if err != nil {
					return err
				}
				report, err := findings.Report(command.Context(), entry, a.commandLine("replay", entry.Id))
				if err != nil {
					return err
				}
				return report.Write(a)
			})
		},
	}
}

func ruleLine(c query.RuleCount) string {
	return fmt.Sprintf("%s\t%d\t%d\t%s", c.Rule, c.Confirmed, c.Predicted, c.Reason)
}
