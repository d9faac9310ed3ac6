package main

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/messages/prose"
)

// statusLine puts what matters most first, since a narrow terminal cuts the end.
func statusLine(target string, s campaign.Status) string {
	counts := append(s.HarmByKind.Phrases(), fmt.Sprint(s.Races, " confirmed"))
	line := fmt.Sprintf("%s: %v, %s", target, s.Elapsed.Round(time.Second), strings.Join(counts, ", "))
	if paused := s.Paused(); paused != "" {
		return line + ", paused: " + paused
	}
	line += fmt.Sprintf(", %d predicted, %.1f runs/s, branch %d, alias %d, order %d, corpus %d",
		s.Predicted, s.Rate(), s.Branches, s.Aliases, s.Orders, s.Seeds)
	if s.Incomplete > 0 {
		line += fmt.Sprintf(", %d incomplete", s.Incomplete)
	}
	if s.SetAside > 0 {
		line += fmt.Sprintf(", %d set aside", s.SetAside)
	}
	if s.Workers > 0 {
		line += ", " + prose.Plural(s.VMs, "VM")
	}
	return line
}

// tally says how many races are confirmed, and how many are not.
func tally(entries []finding.Entry) string {
	t := query.TallyOf(entries)
	return fmt.Sprintf("%d confirmed in %s, %d more predicted, and %d hidden by rules",
		t.Shown, prose.Plural(t.Groups, "group"), t.Predicted, t.Hidden)
}

func (a *app) summary(r jobs.Result) string {
	s := r.Status
	lines := []string{
		fmt.Sprintf("\n%s in %v, %.1f a second", prose.Plural(s.Runs, "run"), s.Elapsed.Round(time.Second), s.Rate()),
		fmt.Sprintf("coverage: %d branch edges, %d alias pairs and %s, with %s in the corpus",
			s.Branches, s.Aliases, prose.Plural(s.Orders, "forced order"), prose.Plural(s.Seeds, "program")),
		fmt.Sprintf("reached: %d of the file system's %d basic blocks, %s",
			r.Blocks.Reached, r.Blocks.Blocks, percent(r.Blocks.Reached, r.Blocks.Blocks)),
		"races: " + tally(r.Findings),
	}
	if j := r.Judged; j.Runs > 0 {
		lines = append(lines, fmt.Sprintf(
			"results: judged in %s, %d of them against serial orders, and %d with an exception",
			prose.Plural(int(j.Runs), "run"), j.Thorough, j.Excepted))
	}
	if s.Incomplete > 0 {
		lines = append(lines, prose.Plural(s.Incomplete, "run")+" left a truncated or corrupt trace, and may hide races")
	}
	if s.SetAside > 0 {
		lines = append(lines, fmt.Sprintf("%s always failed: `%s` says why, and `%s` tries again",
			prose.Plural(s.SetAside, "message"), a.commandLine("sql", "SELECT * FROM set_aside"),
			a.commandLine("retry")))
	}
	if slices.ContainsFunc(r.Findings, finding.Entry.Shown) {
		lines = append(lines, "`"+a.commandLine("show", "ID")+"` prints a report")
	}
	return strings.Join(lines, "\n") + harmNotice(r.Findings)
}

// harmNotice is a last paragraph that names the harm again, since a long list of races pushes it off the screen.
func harmNotice(entries []finding.Entry) string {
	harm := finding.Filter(entries, finding.Entry.IsHarm)
	if len(harm) == 0 {
		return ""
	}
	return fmt.Sprintf("\n\nharm: %s\n  %s", finding.CensusOf(harm), strings.Join(mapped(harm, findingLine), "\n  "))
}
