package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages/prose"
)

type findingRow struct {
	ID             string     `json:"id"`
	FS             string     `json:"fs"`
	Status         string     `json:"status"`
	Functions      []string   `json:"functions"`
	Field          string     `json:"field"`
	HiddenBy       string     `json:"hidden_by"`
	Finding        string     `json:"finding"`
	Evidence       []string   `json:"evidence"`
	Triage         string     `json:"triage"`
	Locations      []string   `json:"locations"`
	AllLocations   [][]string `json:"all_locations"`
	Campaign       string     `json:"campaign"`
	RunID          uint64     `json:"run_id"`
	Kind           string     `json:"kind"`
	Title          string     `json:"title"`
	StackFunctions []string   `json:"stack_functions"`
}

func rowOf(e finding.Entry) findingRow {
	return findingRow{
		ID: e.Id, Kind: e.Kind, Title: e.Title, FS: e.Fs, Status: e.Status(), Finding: e.Group, Field: e.Field,
		Functions: orEmpty(e.Functions), StackFunctions: e.StackFunctions(),
		Locations: e.Locations(), AllLocations: mapped(e.Race.GetCollidedLines(), strings.Fields),
		Evidence: e.EvidenceKinds(), HiddenBy: e.HiddenBy, Triage: e.Triage.GetVerdict(),
		Campaign: e.Campaign.Id, RunID: e.RunId,
	}
}

// printFindings leaves nothing out, and joins nothing.
func (a *app) printFindings(entries []finding.Entry) error {
	return printRows(a, mapped(entries, rowOf), slices.Concat(mapped(finding.Grouped(entries), groupLines)...)...)
}

// printByCause names the findings that are wanted, and sums up the others in a line. JSON has a row for each of both.
func (a *app) printByCause(shown []finding.Entry, wanted func(finding.Entry) bool) error {
	return printRows(a, mapped(shown, rowOf), a.linesByCause(shown, wanted)...)
}

func (a *app) linesByCause(shown []finding.Entry, wanted func(finding.Entry) bool) []string {
	named := finding.Filter(shown, wanted)
	lines := slices.Concat(mapped(finding.ByCause(finding.Grouped(named)), causeLines)...)
	if rest := len(shown) - len(named); rest > 0 {
		noun := "race"
		if slices.ContainsFunc(named, func(e finding.Entry) bool { return !e.Harmful() }) {
			noun = "more race"
		}
		lines = append(lines, fmt.Sprintf("%s with no seen effect: see `%s`",
			prose.Plural(rest, noun), a.commandLine("races", "--confirmed")))
	}
	return lines
}

// groupLines gives a line to each harmful finding and to each field, and below a field one to each of its races.
func groupLines(group finding.Group) []string {
	if group[0].Harmful() {
		return mapped(group, findingLine)
	}
	return append([]string{fieldLine(group)}, mapped(group, findingLine)...)
}

func causeLines(cause finding.Cause) []string {
	lines := groupLines(cause[0])
	for _, group := range cause[1:] {
		lines = append(lines, likewiseLine(group))
	}
	return lines
}

func likewiseLine(group finding.Group) string {
	head := group[0]
	if head.Harmful() {
		return fmt.Sprintf("    %s  likewise %s", head.Id, jobs.Printable(head.Title))
	}
	return fmt.Sprintf("    %s  likewise %s, in %s%s",
		head.Group, head.Field, prose.Plural(len(group), "race"), remarks(finding.Telling(head.Evidence)))
}

func fieldLine(group finding.Group) string {
	head, reopened := group[0], ""
	if slices.ContainsFunc(group, func(e finding.Entry) bool { return e.Shown() && e.Reopens != nil }) {
		reopened = "reopened by a new writer"
	}
	return fmt.Sprintf("%s  %s  %s%s",
		head.Group, head.Fs, cmp.Or(head.Field, "(unnamed field)"), remarks(finding.Telling(head.Evidence), reopened))
}

func findingLine(e finding.Entry) string {
	said := remarks(strings.TrimPrefix(e.Status(), "confirmed"), hiddenRemark(e.HiddenBy), e.Triage.GetVerdict())
	if e.Harmful() {
		return fmt.Sprintf("%s  %s  %s%s", e.Id, e.Fs, kindAndTitle(e), said)
	}
	return fmt.Sprintf("    %s  %s%s", e.Id, strings.Join(e.Functions, " / "), said)
}

// kindAndTitle leaves out a kind that the title starts with.
func kindAndTitle(e finding.Entry) string {
	title := jobs.Printable(e.Title)
	if strings.HasPrefix(title, finding.Noun(e.Kind)+" ") {
		return title
	}
	return e.Kind + ": " + title
}

func hiddenRemark(rule string) string {
	if rule == "" {
		return ""
	}
	return "hidden by " + rule
}

func remarks(words ...string) string {
	words = slices.DeleteFunc(words, func(word string) bool { return word == "" })
	if len(words) == 0 {
		return ""
	}
	return "  [" + strings.Join(words, ", ") + "]"
}
