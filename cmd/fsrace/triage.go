package main

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/storage"
)

func (a *app) triageCommand() *cobra.Command {
	var note string
	command := &cobra.Command{
		Use:   "triage ID [" + strings.Join(finding.Verdicts, "|") + "|" + finding.NoVerdict + "]",
		Short: "Record a verdict on a finding, take it back, or list its history",
		Long: "Record a verdict on a finding, or on all races of a field.\n" +
			"Only benign hides, and none takes a verdict back.\n" +
			"With no verdict, it lists all that were given, the oldest first.\n\n" +
			"A verdict covers the writers seen so far. A race with a new writer reopens the field.\n" +
			"One on a field leaves alone the races that have a verdict of their own.",
		Args: cobra.RangeArgs(1, 2),
	}
	command.Flags().StringVar(&note, "note", "", "why, or where it was reported (default: the note that it has)")
	command.RunE = func(command *cobra.Command, args []string) error {
		var request query.TriageRequest
		if command.Flags().Changed("note") {
			request.Note = &note
		}
		switch {
		case len(args) == 2:
			request.Verdict = strings.ToLower(args[1])
		case request.Note != nil:
			return jobs.BadInputf("a note goes with a verdict: give that after the id")
		default:
			return a.WithFindings(command.Context(), func(_ *storage.Store, f *query.Findings) error {
				return a.printHistory(f, args[0])
			})
		}
		if err := finding.CheckVerdict(request.Verdict, note); err != nil {
			return jobs.BadInput(err)
		}
		return a.WithFindings(command.Context(), func(_ *storage.Store, f *query.Findings) error {
			return a.triage(command.Context(), f, args[0], request)
		})
	}
	return command
}

func (a *app) triage(ctx context.Context, findings *query.Findings, prefix string, request query.TriageRequest) error {
	state, err := findings.TriageState(prefix)
	if err != nil {
		return err
	}
	request.States = []query.TriageState{state}
	err = findings.Triage(ctx, request)
	if errors.Is(err, query.ErrStale) {
		return jobs.BadInputf("%w: `fsrace triage %s` lists it, and then you can give yours again", err, state.ID)
	} else if err != nil {
		return err
	}
	_, err = fmt.Fprint(a, describeTriage(state, request))
	return err
}

// describeTriage says what a request has done to a state, and what it has left alone.
func describeTriage(before query.TriageState, request query.TriageRequest) string {
	given := cmp.Or(request.Decide(before), before.Standing)
	text := before.ID + " has no verdict"
	if request.Verdict != finding.NoVerdict {
		text = before.ID + " is triaged as " + given.Verdict
		if len(given.Writers) > 0 {
			text += ", for writes by " + strings.Join(given.Writers, ", ")
		}
	}
	text += "\n" + indented(given.GetNote())
	if old := before.Standing; old != nil && old != given {
		text += "it was " + old.Verdict + "\n"
		if old.Note != given.Note {
			text += indented(old.Note)
		}
	}
	for _, race := range before.Spared() {
		text += fmt.Sprintf("%s keeps its own verdict, %s\n", race.Id, cmp.Or(race.Triage, race.Reopens).Verdict)
	}
	return text
}

func (a *app) printHistory(findings *query.Findings, prefix string) error {
	state, err := findings.TriageState(prefix)
	if err != nil {
		return err
	}
	var text strings.Builder
	for _, t := range state.History {
		subject := "race"
		if t.Id == state.Entries[0].Group {
			subject = "finding"
		}
		fmt.Fprintf(&text, "%s  %s %s  %s\n%s", t.Time.Format(time.RFC3339), subject, t.Id, t.Verdict, indented(t.Note))
	}
	_, err = fmt.Fprint(a, cmp.Or(text.String(), state.ID+" has never had a verdict\n"))
	return err
}

// indented keeps a note's line breaks, and none of the characters that could steer a terminal.
func indented(note string) (text string) {
	for line := range strings.Lines(finding.TidyNote(note)) {
		text += strings.TrimRight("    "+jobs.Printable(line), " ") + "\n"
	}
	return text
}
