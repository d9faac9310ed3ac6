package main

import (
	"errors"
	"fmt"
	"slices"
	"strconv"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/messages/prose"
)

func (a *app) rebuildCommand() *cobra.Command {
	var acceptLoss bool
	command := &cobra.Command{
		Use:   "rebuild",
		Short: "Check the store for damage, and make the SQL projections anew from the journals",
		Long: "Check the store for damage, and make the views of campaigns, findings, coverage, the corpus and what\n" +
			"was set aside anew from the journals. Runs and traces are not in the journals, and stay as they are.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			events, err := a.Rebuild(command.Context(), acceptLoss)
			if err != nil {
				return err
			}
			return a.printLines("rebuilt the projections from " + prose.Plural(events, "event"))
		},
	}
	command.Flags().BoolVar(&acceptLoss, "accept-loss", false, "go on without what is damaged and cannot be restored")
	return command
}

func (a *app) recheckCommand() *cobra.Command {
	var fs string
	command := &cobra.Command{
		Use:   "recheck",
		Short: "Run this version's checker over the stored traces, and list the findings that are new",
		Long: "Run this version's checker over the stored traces, and record and list the findings that are new.\n" +
			"It needs no VM. A campaign confirms the new predictions when it next runs.",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			r, err := a.Recheck(command.Context(), fs)
			if err != nil {
				return err
			}
			defer a.progress.Note(fmt.Sprintf("checked %s; new races: %s%s",
				prose.Plural(r.Traces, "trace"), tally(r.News), harmNotice(r.News)))
			return errors.Join(a.printFindings(r.News), r.Skipped)
		},
	}
	command.Flags().StringVar(&fs, "fs", "", "only this file system's campaigns")
	a.jsonFlag(command)
	return command
}

func (a *app) retryCommand() *cobra.Command {
	return &cobra.Command{
		Use:   "retry [RUN...]",
		Short: "Try the messages that were set aside again",
		Long: "Put the messages that were set aside back in their queues: those of the runs with these ids, or all.\n" +
			"A campaign handles them at once if it is running, and otherwise when it resumes.",
		RunE: func(command *cobra.Command, args []string) error {
			var runs []uint64
			for _, arg := range args {
				run, err := strconv.ParseUint(arg, 10, 64)
				if err != nil {
					return jobs.BadInputf("%q is no run's id: give the run_id of the view set_aside", arg)
				}
				runs = append(runs, run)
			}
			retried, err := a.Retry(command.Context(), runs)
			if err != nil {
				return err
			}
			return a.printRetried(runs, retried)
		},
	}
}

func (a *app) printRetried(asked []uint64, retried []jobs.Retried) error {
	for _, r := range retried {
		outcome := "it is queued again"
		if r.Refusal != nil {
			outcome, a.status = r.Refusal.Error(), exitFailure
		}
		fmt.Fprintf(a, "campaign %s, run %d: %s\n", r.Campaign, r.Run, outcome)
	}
	for _, run := range asked {
		if !slices.ContainsFunc(retried, func(r jobs.Retried) bool { return r.Run == run }) {
			return jobs.BadInputf("no message of run %d was set aside: `%s` lists those that were",
				run, a.commandLine("sql", "SELECT * FROM set_aside"))
		}
	}
	if len(retried) == 0 {
		a.progress.Note("no message was set aside")
	}
	return nil
}
