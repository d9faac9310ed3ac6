package main

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/verdict"
)

func (a *app) checkCommand() *cobra.Command {
	o := jobs.CheckOptions{Options: jobs.Options{For: 10 * time.Minute}}
	var junit junitFile
	command := &cobra.Command{
		Use:   "check --base REV",
		Short: "Say whether a patch adds a crash, a use after free, a deadlock or a race",
		Long: "Say whether a patch adds a race, or harm: a crash, a use after free or a deadlock. It fuzzes toward\n" +
			"the code that the tree, with its uncommitted changes, has over REV, and replays in REV what it finds.\n\n" +
			"The exit status is 1 for harm that REV does not have, for a kernel that no longer boots or\n" +
			"mounts, and for a race on a new field, with a new writer, or for a dropped lock or marking.\n" +
			"It is 4 if none of the patch ran, or if it is unclear whether REV has some harm too.",
		Example: "  fsrace check --base HEAD\n  fsrace check --kernel ~/linux --base origin/master --for 30m",
		Args:    cobra.NoArgs,
		RunE: func(command *cobra.Command, _ []string) error {
			if err := junit.check(); err != nil {
				return err
			}
			review, err := a.Check(command.Context(), o)
			if err != nil {
				return err
			}
			a.weigh(len(review.Added()) > 0, !review.Inconclusive)
			return a.printReview(review, junit)
		},
	}
	flags := command.Flags()
	a.campaignFlags(command, &o.Options)
	junit.addFlag(flags)
	flags.StringVar(&o.Base, "base", "", "the git `commit` that the patch applies to")
	flags.BoolVar(&o.First, "first", false, "stop as soon as the patch is seen to add a finding")
	flags.Lookup("fs").Usage =
		"the file system to test (default: $FSTYP, else the one whose files the patch changes most, else ext4)"
	_ = command.MarkFlagRequired("base") // it has just been added
	return command
}

// printReview puts what fails last, where it is seen.
func (a *app) printReview(review *jobs.Review, junit junitFile) error {
	var notes, failures []string
	var tests []junitCase
	for _, blamed := range review.Findings {
		line := blameLine(blamed)
		test := testOf(blamed.Finding, blamed.Campaign, blamed.Campaign.KernelRelease, line)
		if blamed.Blame.Fails() {
			test.Failure = &junitFault{blamed.Blame.Of(blamed.Finding), line}
			failures = append(failures, line)
		} else if blamed.Blame != verdict.Old || blamed.Harmful() {
			notes = append(notes, "note: "+line)
		}
		tests = append(tests, test)
	}
	err := errors.Join(a.printFindings(review.Added()), junit.write(tests))
	lines := slices.Concat([]string{""}, notes, mapped(review.Notes, jobs.Printable), failures,
		[]string{review.Conclusion})
	a.progress.Note(strings.Join(lines, "\n"))
	return err
}

func blameLine(b verdict.Blamed) string {
	what := strings.Join(b.Locations(), " / ")
	if b.Harmful() {
		what = b.Title
	}
	if b.Commit != "" {
		what += ", from " + b.Commit
	}
	return jobs.Printable(fmt.Sprintf("%s: %s, %s", b.Blame.Of(b.Finding), b.Id, what))
}
