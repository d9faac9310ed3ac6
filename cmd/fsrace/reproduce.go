package main

import (
	"cmp"
	"fmt"
	"strings"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/corpus"
)

type reproductionRow struct {
	Functions []string `json:"functions"`
	FS        string   `json:"fs"`
	Verdict   string   `json:"verdict"`
	Reason    string   `json:"reason"`
	KeptBy    []string `json:"kept_by"`
	ID        string   `json:"id"`
	Field     string   `json:"field"`
	HiddenBy  string   `json:"hidden_by"`
	Program   []string `json:"program"`
	Report    string   `json:"report"`
	Kind      string   `json:"kind"`
}

// A report is from another kernel, so nothing says that this one has ever had the race.
var wordsForReports = map[verdict.Verdict]string{
	verdict.StillRaces: "collided", verdict.Fixed: "kept apart", verdict.StillHappens: "reproduced",
}

func (a *app) printReproduction(r jobs.Reproduction) error {
	a.weigh(r.Verdict.Recurs(), r.Verdict == verdict.Fixed)
	if len(r.Harm) > 0 {
		a.progress.Note(strings.TrimSpace(harmNotice(r.Harm)))
	}
	program, err := corpus.Format(r.Found.Smallest().GetProgram())
	if err != nil {
		return err
	}
	row := reproductionRow{
		Functions: r.Functions, FS: r.FS, Verdict: cmp.Or(wordsForReports[r.Verdict], string(r.Verdict)),
		Reason: r.Reason, KeptBy: orEmpty(r.FixedBy),
		ID: r.Found.GetId(), Field: r.Found.GetField(), HiddenBy: r.Found.GetHiddenBy(), Program: orEmpty(program),
		Report: r.Sort, Kind: r.Found.GetKind(),
	}
	lines := []string{fmt.Sprintf("%s: %s: %s", strings.Join(row.Functions, " / "), row.Verdict, jobs.Printable(row.Reason))}
	if row.ID != "" {
		found := "race " + row.ID + " on " + cmp.Or(row.Field, "an unnamed field") + remarks(hiddenRemark(row.HiddenBy))
		if r.Found.Harmful() {
			found = row.Kind + " " + row.ID
		}
		lines = append(lines, "  "+found,
			"    "+strings.Join(program, "\n    "),
			fmt.Sprintf("  `%s` explains it, and `%s` writes it out",
				a.commandLine("show", row.ID), a.commandLine("export", row.ID)))
	}
	return printRows(a, []reproductionRow{row}, lines...)
}
