package main

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"slices"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) rebuildCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "rebuild",
		Short: "Make the SQL projections anew from the journals",
		Long: "Make the views campaigns, races, crashes, coverage, corpus and set_aside anew from the journals.\n" +
			"Runs and traces are not in the journals, and stay as they are.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			ctx := command.Context()
			return a.withStore(ctx, false, func(store *storage.Store) error {
				events, err := store.Rebuild(ctx)
				if err != nil {
					return err
				}
				if err := errors.Join(a.storeBlocks(ctx, store), a.refreshViews(ctx, store)); err != nil {
					return err
				}
				a.progress.clear()
				_, err = fmt.Println("rebuilt the projections from", plural(int(events), "event"))
				return err
			})
		},
	}
}

// storeBlocks adds those of campaigns that ran before the view blocks was there, or with another database.
func (a *app) storeBlocks(ctx context.Context, store *storage.Store) error {
	campaigns, err := store.Campaigns(ctx)
	done := map[string]bool{}
	for _, c := range campaigns {
		if err != nil || done[c.Kernel] {
			continue
		}
		if sites, missing := a.sitesOf(ctx, store, c); missing == nil {
			done[c.Kernel], err = true, store.PutBlocks(ctx, c.Kernel, sites, coverage.BlockSites)
		}
	}
	return err
}

func (a *app) recheckCommand() *cobra.Command {
	var fs string
	var asJSON bool
	command := &cobra.Command{
		Use:   "recheck",
		Short: "Run this version's checker over the stored traces, and list the races that are new",
		Long: "Run this version's checker over the stored traces, and record and list the races that are new.\n" +
			"It needs no VM. A campaign confirms the new predictions when it next runs.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			suppressions, err := a.readSuppressions()
			if err != nil {
				return err
			}
			return a.withStore(command.Context(), false, func(store *storage.Store) error {
				return a.recheck(command.Context(), store, fs, suppressions, asJSON)
			})
		},
	}
	command.Flags().StringVar(&fs, "fs", "", "only this file system's campaigns")
	jsonFlag(command, &asJSON)
	return command
}

func (a *app) recheck(ctx context.Context, store *storage.Store, fs string, suppressions []analysis.Suppression, asJSON bool) error {
	campaigns, err := campaignsOn(ctx, store, fs)
	if err != nil {
		return err
	}
	traces, news := 0, map[string]bool{}
	var skipped error
	for _, campaign := range campaigns {
		sites, err := a.sitesOf(ctx, store, campaign)
		if err != nil {
			skipped = errors.Join(skipped, fmt.Errorf("campaign %s was not checked: %w", campaign.Id, err))
			continue
		}
		rechecked, err := actors.Recheck(ctx, store, campaign, sites, a.progress.update)
		if err != nil {
			return err
		}
		traces += rechecked.Traces
		maps.Copy(news, rechecked.News)
	}
	findings, err := actors.ReadFindings(ctx, store, suppressions, campaigns...)
	if err != nil {
		return err
	}
	findings.Races = slices.DeleteFunc(findings.Races, func(r analysis.Race) bool { return !news[r.Id] })
	findings.Crashes = nil
	a.progress.clear()
	err = printFindings(os.Stdout, findings, asJSON)
	a.progress.note(fmt.Sprintf("checked %s; new races: %s", plural(traces, "trace"), tally(findings)))
	return errors.Join(err, skipped)
}
