package main

import (
	"context"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) retryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry [RUN...]",
		Short: "Try the messages that were set aside again",
		Long: "Put the messages that were set aside back in their queues: those of the runs with these ids, or all.\n" +
			"A campaign handles them at once if it is running, and otherwise when it resumes.",
		RunE: func(command *cobra.Command, args []string) error {
			runs, err := parseRuns(args)
			if err != nil {
				return err
			}
			ctx := command.Context()
			return a.withStore(ctx, false, func(store *storage.Store) error { return a.retry(ctx, store, runs) })
		},
	}
}

func parseRuns(args []string) (runs []uint64, _ error) {
	for _, arg := range args {
		run, err := strconv.ParseUint(arg, 10, 64)
		if err != nil {
			return nil, badInput{fmt.Errorf("%q is no run's id: give the run_id of the view set_aside", arg)}
		}
		runs = append(runs, run)
	}
	return runs, nil
}

func (a *app) retry(ctx context.Context, store *storage.Store, runs []uint64) error {
	campaigns, err := store.Campaigns(ctx)
	if err != nil {
		return err
	}
	var found []uint64
	for _, campaign := range campaigns {
		retried, err := actors.Retry(ctx, store, campaign, runs)
		if err != nil {
			return err
		}
		for _, r := range retried {
			found = append(found, r.RunId)
			outcome := "it is queued again"
			if r.Refusal != nil {
				outcome, a.verdict = r.Refusal.Error(), exitFailure
			}
			fmt.Printf("campaign %s, run %d: %s\n", campaign.Id, r.RunId, outcome)
		}
	}
	for _, run := range runs {
		if !slices.Contains(found, run) {
			list := a.commandLine("sql", "SELECT * FROM set_aside")
			return badInput{fmt.Errorf("no message of run %d was set aside: `%s` lists those that were", run, list)}
		}
	}
	if len(found) == 0 {
		a.progress.note("no message was set aside")
	}
	return nil
}
