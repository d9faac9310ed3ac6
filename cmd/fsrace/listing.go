package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/finding"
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

// printFindings gives a line to each harmful finding and to each field, and below a field one to each of its races.
func (a *app) printFindings(entries []finding.Entry) error {
	var lines []string
	for _, group := range finding.Grouped(entries) {
		if !group[0].Harmful() {
			lines = append(lines, fieldLine(group))
		}
		lines = append(lines, mapped(group, findingLine)...)
	}
	return printRows(a, mapped(entries, rowOf), lines...)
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
		return fmt.Sprintf("%s  %s  %s: %s%s", e.Id, e.Fs, e.Kind, jobs.Printable(e.Title), said)
	}
	return fmt.Sprintf("    %s  %s%s", e.Id, strings.Join(e.Functions, " / "), said)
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
