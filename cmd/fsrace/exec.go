package main

import (
	"math"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/fsrace/fsrace/actors/jobs"
)

func (a *app) execCommand() *cobra.Command {
	var o jobs.Options
	var workload jobs.ExecOptions
	var passStatus bool
	command := &cobra.Command{
		Use:   "exec --fs NAME -- COMMAND [ARG...]",
		Short: "Look for races under a binary or a script of your own",
		Long: "Run a command in the guest, in the mounted file system, confirm the races that it predicts, and\n" +
			"print those. The guest gets copies of the command, its libraries, and the commands that a shell\n" +
			"script names. It cannot write to the host.\n\n" +
			"The command's output and exit status go to stderr. Ours is 4 if the command did not end.",
		Example: "  fsrace exec --fs ext4 -- ./test.sh\n  fsrace exec --fs xfs --include job.fio -- fio job.fio",
		Args:    cobra.MinimumNArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			workload.Command = args
			result, ending, err := a.Exec(command.Context(), o, workload)
			if err := a.printResult(result, err); err != nil {
				return err
			}
			a.progress.Note(ending.Text)
			if a.weigh(false, ending.Ended); passStatus && ending.Ended {
				a.status = ending.Status
			}
			return nil
		},
	}
	a.campaignFlags(command, &o)
	flags := command.Flags()
	flags.SetInterspersed(false)
	flags.StringArrayVar(&workload.Include, "include", nil,
		"also copy this file, folder or command into the guest, at the same `path`; give it once for each")
	flags.StringArrayVar(&workload.Environment, "env", nil,
		"set a variable for the command, as `NAME=VALUE`; give it once for each")
	flags.Var(count(&o.Repeats, 10, maxTries), "schedules",
		"how many random schedules to try; a command of several million events uses up one for each million")
	flags.BoolVar(&passStatus, "pass-status", false, "exit as the command did the first time, if it ended")
	limitFlags(flags, &workload.Limits, time.Minute)
	return command
}

func limitFlags(flags *pflag.FlagSet, limits *jobs.Limits, timeout time.Duration) {
	flags.Var(count(&limits.Millions, 250, math.MaxUint32/1_000_000), "max-events",
		"give up on the command after this many million events")
	flags.DurationVar(&limits.Timeout, "timeout", timeout,
		"give up on the command if it takes this long to make its next million events")
}
