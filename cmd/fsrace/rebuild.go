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
	var acceptLoss bool
	command := &cobra.Command{
		Use:   "rebuild",
		Short: "Check the store for damage, and make the SQL projections anew from the journals",
		Long: "Check the store for damage, and make the views campaigns, races, crashes, coverage, corpus and set_aside\n" +
			"anew from the journals. Runs and traces are not in the journals, and stay as they are.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			options := a.storageOptions(false)
			options.Damaged = true
			store, err := storage.Open(command.Context(), options)
			if err != nil {
				return err
			}
			defer store.Close()
			return a.rebuild(command.Context(), store, acceptLoss)
		},
	}
	command.Flags().BoolVar(&acceptLoss, "accept-loss", false, "go on without what is damaged and cannot be restored")
	return command
}

func (a *app) rebuild(ctx context.Context, store *storage.Store, acceptLoss bool) error {
	rebuilt, err := store.Rebuild(ctx, acceptLoss)
	if err != nil {
		return err
	}
	for _, loss := range rebuilt.Accepted {
		a.progress.note("accepted: " + loss)
	}
	for _, id := range rebuilt.Unstarted {
		a.progress.note("campaign " + id + " has lost its start: to list its findings, run the command that began it again")
	}
	if err := errors.Join(a.storeBlocks(ctx, store), a.refreshViews(ctx, store)); err != nil {
		return err
	}
	a.progress.clear()
	_, err = fmt.Println("rebuilt the projections from", plural(int(rebuilt.Events), "event"))
	return err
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
