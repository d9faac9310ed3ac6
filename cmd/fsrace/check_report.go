package main

import (
	"context"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// reportNoStart reports as a crash that the patched kernel does not boot, mount or age, though the base does.
func (c *check) reportNoStart(failure error, asJSON bool) error {
	const title = "the kernel does not boot, mount or age the image"
	fs := c.tested[0].Name
	report := &blameReport{notes: []string{failure.Error()}}
	report.addCrash(actors.Crash{
		Crash:    &messages.Crash{Id: messages.ID(fs, title), Title: title, Console: failure.Error()},
		Campaign: &messages.Campaign{Fs: fs, KernelRelease: c.base.Release},
	}, actors.NewCrash)
	c.verdict = exitRace
	return c.printBlames(report, c.junit, asJSON, "the base starts, and with the patch the kernel does not")
}

func (c *check) report(ctx context.Context, store *storage.Store, findings actors.Findings) error {
	covered, err := actors.ReadCoverage(ctx, store, c.campaigns...)
	if err != nil {
		return err
	}
	report := c.blames(ctx, findings)
	reached, missed := covered.Hunks(c.sites, c.patch.Hunks)
	for _, hunk := range missed {
		report.notes = append(report.notes, "never reached: "+strings.Map(printable, hunk.String()))
	}
	left := len(c.comparison.Pending(findings))
	if left > 0 {
		report.notes = append(report.notes, "not compared with the base: "+plural(left, "race"))
	}
	unclear := slices.ContainsFunc(findings.Crashes, func(crash actors.Crash) bool {
		return c.comparison.BlameCrash(crash) == actors.Unclear
	})
	switch {
	case report.fails():
		c.verdict = exitRace
	case unclear || left > 0 || len(reached) == 0 && len(missed) > 0:
		c.verdict = exitInconclusive
	}
	return c.printBlames(report, c.junit, c.asJSON, fmt.Sprintf("the patch adds %s and %s; reached %d of %s with code",
		plural(len(report.added.Races), "race"), plural(len(report.added.Crashes), "crash"),
		len(reached), plural(len(reached)+len(missed), "hunk")))
}

func (c *check) blames(ctx context.Context, findings actors.Findings) *blameReport {
	report := &blameReport{}
	for _, race := range findings.Shown().Races {
		blame, race := c.comparison.Blame(findings, race)
		if blame != actors.Old {
			report.addRace(race, blame, c.origin(ctx, race))
		}
	}
	for _, crash := range findings.Crashes {
		report.addCrash(crash, c.comparison.BlameCrash(crash))
	}
	return report
}

// origin names the commit of a series that touched one of a race's lines, the innermost first.
func (c *check) origin(ctx context.Context, race analysis.Race) string {
	for _, frame := range slices.Concat(race.First.Stack, race.Second.Stack) {
		if slices.ContainsFunc(c.patch.Hunks, func(h messages.Hunk) bool { return h.Has(frame.File, frame.Line) }) {
			if commit := c.patch.Commit(ctx, frame.File, frame.Line); commit != "" {
				return commit
			}
		}
	}
	return ""
}
