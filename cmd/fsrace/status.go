package main

import (
	"fmt"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/vmhost"
)

func plural(n int, noun string) string {
	switch {
	case n == 1:
		return "1 " + noun
	case strings.HasSuffix(noun, "sh"):
		return fmt.Sprint(n, " ", noun, "es")
	default:
		return fmt.Sprint(n, " ", noun, "s")
	}
}

func rate(s actors.Status) float64 { return float64(s.Runs) / s.Elapsed.Seconds() }

// statusLine puts what matters most first, since a narrow terminal cuts the end.
func statusLine(fs string, s actors.Status) string {
	if paused := s.Paused(); paused != "" {
		return fmt.Sprintf("%s: %v, %d confirmed, paused: %s", fs, s.Elapsed.Round(time.Second), s.Confirmed, paused)
	}
	line := fmt.Sprintf("%s: %v, %d confirmed, %d predicted, %.1f runs/s, branch %d, alias %d, corpus %d",
		fs, s.Elapsed.Round(time.Second), s.Confirmed, s.Predicted, rate(s), s.Branches, s.Aliases, s.Seeds)
	if s.Crashes > 0 {
		line += ", " + plural(s.Crashes, "crash")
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
func tally(findings actors.Findings) string {
	shown, hidden := findings.Shown().Races, 0
	for _, race := range findings.Races {
		if race.HiddenBy != "" {
			hidden++
		}
	}
	return fmt.Sprintf("%d confirmed in %s, %d more predicted, and %d hidden by rules",
		len(shown), plural(len(analysis.Group(shown)), "finding"), len(findings.Races)-len(shown)-hidden, hidden)
}

func (a *app) summary(s actors.Status, findings actors.Findings, blocks coverage.Tally) string {
	lines := []string{
		fmt.Sprintf("\n%s in %v, %.1f a second", plural(s.Runs, "run"), s.Elapsed.Round(time.Second), rate(s)),
		fmt.Sprintf("coverage: %d branch edges and %d alias pairs, with %s in the corpus", s.Branches, s.Aliases, plural(s.Seeds, "program")),
		fmt.Sprintf("reached: %d of the file system's %d basic blocks, %s", blocks.Reached, blocks.Blocks, percent(blocks.Reached, blocks.Blocks)),
		"races: " + tally(findings),
	}
	if s.Incomplete > 0 {
		lines = append(lines, fmt.Sprintf("%s left a truncated or corrupt trace, and may hide races", plural(s.Incomplete, "run")))
	}
	if s.SetAside > 0 {
		lines = append(lines, fmt.Sprintf("%s always failed: `%s` says why, and `%s` tries again",
			plural(s.SetAside, "message"), a.commandLine("sql", "SELECT * FROM set_aside"), a.commandLine("retry")))
	}
	if len(findings.Shown().Races)+len(findings.Crashes) > 0 {
		lines = append(lines, "`"+a.commandLine("show", "ID")+"` prints a report")
	}
	return strings.Join(lines, "\n") + crashNotice(findings.Crashes)
}

// crashNotice is a last paragraph that names the crashes again, since a long list of races pushes them off the screen.
func crashNotice(crashes []actors.Crash) string {
	if len(crashes) == 0 {
		return ""
	}
	notice := fmt.Sprintf("\n\nthe kernel crashed or hung in %s:", plural(len(crashes), "way"))
	for _, crash := range crashes {
		notice += "\n  " + crashLine(crash)
	}
	return notice
}

// commandLine writes a command on this work folder, for the user to paste into a shell.
func (a *app) commandLine(command string, arguments ...string) string {
	words := append([]string{"fsrace", command}, arguments...)
	if a.workdir != defaultWorkdir {
		words = append(words, "--workdir", a.workdir)
	}
	if a.config != "" {
		words = append(words, "--config", a.config)
	}
	if a.module != "" {
		words = append(words, "--module", a.module)
	}
	return vmhost.Quote(append(words, a.servers.given...)...)
}
