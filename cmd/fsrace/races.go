package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) racesCommand() *cobra.Command {
	var all, rules, asJSON bool
	command := &cobra.Command{
		Use:   "races",
		Short: "List the findings with their confirmed races, and the kernel's crashes",
		Args:  cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			return a.withFindings(command.Context(), func(findings actors.Findings) error {
				switch {
				case rules:
					return printRules(findings, asJSON)
				case all:
					return printFindings(os.Stdout, findings, asJSON)
				case !asJSON:
					defer a.progress.note(tally(findings) + "; --all lists them all" + crashNotice(findings.Crashes))
				}
				return printFindings(os.Stdout, findings.Shown(), asJSON)
			})
		},
	}
	command.Flags().BoolVar(&all, "all", false, "also list races that are hidden or only predicted")
	command.Flags().BoolVar(&rules, "rules", false, "list the rules instead, with how many races each hides")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) showCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "show ID",
		Short: "Print the report of a finding, a race or a crash",
		Args:  cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.withFindings(command.Context(), func(findings actors.Findings) error {
				return findings.Report(command.Context(), os.Stdout, args[0], func(race string) string { return a.commandLine("replay", race) })
			})
		},
	}
}

func (a *app) withFindings(ctx context.Context, use func(actors.Findings) error) error {
	return a.withStoredFindings(ctx, func(_ *storage.Store, findings actors.Findings) error { return use(findings) })
}

func (a *app) withStoredFindings(ctx context.Context, use func(*storage.Store, actors.Findings) error) error {
	suppressions, err := a.readSuppressions()
	if err != nil {
		return err
	}
	return a.withStore(ctx, false, func(store *storage.Store) error {
		campaigns, err := store.Campaigns(ctx)
		if err != nil {
			return err
		}
		findings, err := actors.ReadFindings(ctx, store, suppressions, campaigns...)
		if err != nil {
			return err
		}
		return use(store, findings)
	})
}

func (a *app) readSuppressions() ([]analysis.Suppression, error) {
	name := a.suppressions
	if name == "" {
		name = filepath.Join(a.workdir, "suppressions")
		if _, err := os.Stat(name); err != nil && !errors.Is(err, fs.ErrPermission) {
			return nil, nil
		}
	}
	file, err := os.Open(name)
	if err != nil {
		return nil, badInput{fmt.Errorf("%w: give --suppressions a file that you can read", err)}
	}
	defer file.Close()
	suppressions, err := analysis.ParseSuppressions(name, file)
	if err != nil {
		return nil, badInput{err}
	}
	return suppressions, nil
}
