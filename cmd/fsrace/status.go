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
)

// statusLine puts what matters most first, since a narrow terminal cuts the end.
func statusLine(target string, s campaign.Status) string {
	line := fmt.Sprintf("%s: %v, %d confirmed", target, s.Elapsed.Round(time.Second), s.Races)
	if paused := s.Paused(); paused != "" {
		return line + ", paused: " + paused
	}
	line += fmt.Sprintf(", %d predicted, %.1f runs/s, branch %d, alias %d, corpus %d",
		s.Predicted, s.Rate(), s.Branches, s.Aliases, s.Seeds)
	if s.Harm > 0 {
		line += ", " + plural(s.Harm, "crash")
	}
	if s.Incomplete > 0 {
		line += fmt.Sprintf(", %d incomplete", s.Incomplete)
	}
	if s.SetAside > 0 {
		line += fmt.Sprintf(", %d set aside", s.SetAside)
	}
	if s.Workers > 0 {
		line += ", " + plural(s.VMs, "VM")
	}
	return line
}

// tally says how many races are listed, and how many are not.
func tally(entries []finding.Entry) string {
	t := query.TallyOf(entries)
	return fmt.Sprintf("%d confirmed in %s, %d more predicted, and %d hidden by rules",
		t.Shown, plural(t.Groups, "group"), t.Predicted, t.Hidden)
}

func (a *app) summary(r jobs.Result) string {
	s := r.Status
	lines := []string{
		fmt.Sprintf("\n%s in %v, %.1f a second", plural(s.Runs, "run"), s.Elapsed.Round(time.Second), s.Rate()),
		fmt.Sprintf("coverage: %d branch edges and %d alias pairs, with %s in the corpus",
			s.Branches, s.Aliases, plural(s.Seeds, "program")),
		fmt.Sprintf("reached: %d of the file system's %d basic blocks, %s",
			r.Blocks.Reached, r.Blocks.Blocks, percent(r.Blocks.Reached, r.Blocks.Blocks)),
		"races: " + tally(r.Findings),
	}
	if s.Incomplete > 0 {
		lines = append(lines, plural(s.Incomplete, "run")+" left a truncated or corrupt trace, and may hide races")
	}
	if s.SetAside > 0 {
		lines = append(lines, fmt.Sprintf("%s always failed: `%s` says why, and `%s` tries again",
			plural(s.SetAside, "message"), a.commandLine("sql", "SELECT * FROM set_aside"), a.commandLine("retry")))
	}
	if slices.ContainsFunc(r.Findings, finding.Entry.Shown) {
		lines = append(lines, "`"+a.commandLine("show", "ID")+"` prints a report")
	}
	return strings.Join(lines, "\n") + harmNotice(r.Findings)
}

// harmNotice is a last paragraph that names the harm again, since a long list of races pushes it off the screen.
func harmNotice(entries []finding.Entry) string {
	harm := finding.Filter(entries, func(e finding.Entry) bool { return e.Harmful() && e.Shown() })
	if len(harm) == 0 {
		return ""
	}
	return fmt.Sprintf("\n\nthe kernel crashed or hung in %s:\n  %s",
		plural(len(harm), "way"), strings.Join(mapped(harm, findingLine), "\n  "))
}
