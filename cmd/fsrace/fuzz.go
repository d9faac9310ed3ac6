package main

import (
	"context"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/corpus"
)

func (a *app) fuzzCommand() *cobra.Command {
	var o jobs.Options
	var report, baseline string
	var junit junitFile
	var failOnNew bool
	command := &cobra.Command{
		Use:   "fuzz --fs NAME",
		Short: "Run or resume a campaign, and print its findings",
		Example: "  fsrace fuzz --fs ext4 --for 10m\n" +
			"  fsrace fuzz --report dmesg.txt\n" +
			"  fsrace fuzz --module ~/myfs\n" +
			"  fsrace fuzz --fs ext4 --for 1h --baseline ext4.baseline --fail-on-new",
		Args: cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			switch ctx := command.Context(); {
			case report != "":
				return a.Reproduce(ctx, o, report, a.printReproduction)
			case baseline != "" || junit != "" || failOnNew:
				return a.nightly(ctx, o, baseline, junit, failOnNew)
			default:
				return a.printResult(a.Fuzz(ctx, o))
			}
		},
	}
	flags := command.Flags()
	a.campaignFlags(command, &o)
	evolutionFlags(flags, &o)
	junit.addFlag(flags)
	flags.StringVar(&baseline, "baseline", "",
		"list only the findings that this `file` lacks, and steer toward the code that has changed")
	flags.BoolVar(&failOnNew, "fail-on-new", false,
		"exit with status 1 for new harm, or for a race on a new field, with a new writer or for a dropped lock")
	flags.StringVar(&report, "report", "",
		"reproduce each report of the kernel's in this `file`, or in stdin for -; "+
			"--for is then for each, and 4m by default")
	for _, other := range []string{"baseline", "fail-on-new", "junit", "focus"} {
		command.MarkFlagsMutuallyExclusive("report", other)
	}
	return command
}

func (a *app) printResult(result jobs.Result, err error) error {
	if err != nil {
		return err
	}
	defer a.progress.Note(a.summary(result))
	return a.printByCause(finding.Filter(result.Findings, finding.Entry.Shown), finding.Entry.Notable)
}

func (a *app) nightly(ctx context.Context, o jobs.Options, baseline string, junit junitFile, failOnNew bool) error {
	if err := junit.check(); err != nil {
		return err
	}
	result, review, err := a.Nightly(ctx, o, baseline)
	if err != nil {
		return err
	}
	a.weigh(failOnNew && len(review.Added()) > 0, true)
	defer a.progress.Note(a.summary(result))
	return a.printReview(review, junit)
}

func (a *app) runCommand() *cobra.Command {
	var o jobs.Options
	command := &cobra.Command{
		Use:   "run FILE --fs NAME",
		Short: "Explore, check and confirm one program",
		Long: "Run one program under many schedules, confirm what they predict, and print the findings.\n\n" +
			"Each line of FILE is a thread and a call:\n\n" +
			"  1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n  1: write(fd, 4096)\n  2: fstat(fd)\n\n" +
			"FILE may also be a syzkaller program. The calls are:\n\n  " + strings.Join(corpus.Calls(), "\n  "),
		Args: cobra.ExactArgs(1),
		RunE: func(command *cobra.Command, args []string) error {
			return a.printResult(a.RunFile(command.Context(), o, args[0]))
		},
	}
	a.campaignFlags(command, &o)
	command.Flags().Var(count(&o.Repeats, 30, maxTries), "schedules", "how many random schedules to try")
	return command
}
