package main

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// With the minimising that follows, a report then takes about five minutes at most.
const reportTime = 4 * time.Minute

const collided = "collided"

// reportJSON is a contract: add keys, and never change one.
type reportJSON struct {
	Functions []string `json:"functions"`
	FS        string   `json:"fs"`
	Verdict   string   `json:"verdict"`
	Reason    string   `json:"reason"`
	KeptBy    []string `json:"kept_by"`
	ID        string   `json:"id"`
	Field     string   `json:"field"`
	HiddenBy  string   `json:"hidden_by"`
	Program   []string `json:"program"`
}

func readReports(name string) (reports []analysis.KCSANReport, err error) {
	var text io.Reader = os.Stdin
	if name != "-" {
		file, err := os.Open(name)
		if err != nil {
			return nil, badInput{fmt.Errorf("%w: give --report a file with a KCSAN report in it", err)}
		}
		defer file.Close()
		text = file
	}
	if reports, err = analysis.ReadKCSAN(name, text); err != nil {
		return nil, badInput{err}
	}
	return reports, nil
}

// reproduce takes the reports in turn. Those on one file system share a campaign, so each starts from what the last has learnt.
func (a *app) reproduce(ctx context.Context, f *campaignFlags, name string) error {
	reports, err := readReports(name)
	if err != nil {
		return err
	}
	catalog, err := a.catalog()
	if err != nil {
		return err
	}
	plans := map[string]*plan{}
	for _, report := range reports {
		own := *f
		own.fs, own.duration = cmp.Or(f.fs, fileSystemOf(report, catalog)), cmp.Or(f.duration, reportTime)
		if plans[own.fs] == nil {
			if plans[own.fs], err = a.prepare(ctx, &own, nil); err != nil {
				return err
			}
		}
		a.progress.note(fmt.Sprintf("seeking %s on %s, with the calls: %s", report.Title(), own.fs, cmp.Or(strings.Join(report.Syscalls(), ", "), "any")))
		row := reportJSON{Functions: report.Functions, FS: own.fs, KeptBy: []string{}, Program: []string{}}
		if err := a.withStore(ctx, true, func(store *storage.Store) error { return a.seek(ctx, store, plans[own.fs], report, &row) }); err != nil {
			return err
		}
		if err := a.printReproduced(row, f.asJSON); err != nil {
			return err
		}
	}
	return nil
}

// fileSystemOf returns the one whose names a report has the most of, as in ext4_sync_file, jbd2/sda or xfsaild.
func fileSystemOf(report analysis.KCSANReport, catalog *vmhost.Catalog) string {
	chosen, most := cmp.Or(catalog.OfModule(), "ext4"), 0
	for _, name := range catalog.Names() {
		fs, _ := catalog.Find(name, vmhost.DefaultProfile)
		mentions := 0
		for _, folder := range fs.Folders {
			mentions += strings.Count(report.Text, strings.TrimSuffix(path.Base(folder), ".c"))
		}
		if mentions > most {
			chosen, most = name, mentions
		}
	}
	return chosen
}

func (a *app) seek(ctx context.Context, store *storage.Store, p *plan, report analysis.KCSANReport, row *reportJSON) error {
	if reason := outOfScope(report, p.sites); reason != "" {
		row.Verdict, row.Reason = string(actors.NotReached), reason
		return nil
	}
	reported := analysis.NewReported(report, p.sites, p.guest.Release)
	p.focus, p.favoured = reported.Focus(), report.Syscalls()
	status, err := a.takeTurns(ctx, store, p)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return err
	}
	findings, err := actors.ReadFindings(ctx, store, nil, p.campaigns...)
	if err != nil {
		return err
	}
	if len(findings.Crashes) > 0 {
		a.progress.note(strings.TrimSpace(crashNotice(findings.Crashes)))
	}
	if status.Found == nil {
		judgement, err := actors.JudgeReport(ctx, store, p.campaigns[0], p.sites, reported)
		row.Verdict, row.Reason, row.KeptBy = string(judgement.Verdict), judgement.Reason, append(row.KeptBy, judgement.FixedBy...)
		return err
	}
	race := *status.Found
	if race.Minimised, err = a.minimise(ctx, store, race); err != nil {
		return err
	}
	row.Verdict, row.Reason = collided, race.First.Location()+" with "+race.Second.Location()
	row.ID, row.Field, row.HiddenBy = race.Id, race.Field, race.HiddenBy
	row.Program, err = corpus.Format(race.Minimised.Race.Program)
	return err
}

// outOfScope says why no run could reach a side, if that is plain from the kernel alone.
func outOfScope(report analysis.KCSANReport, sites *messages.SiteTable) string {
	instrumented := new(coverage.Set).Blocks(sites)
	for _, function := range report.Functions {
		file := sites.FileOf(function)
		if file == "" {
			return "this kernel has no function " + function + ": give the report's own tree with --kernel, and its options with --kconfig"
		} else if strings.HasSuffix(file, ".c") && !slices.ContainsFunc(instrumented, func(t coverage.Tally) bool { return t.File == file }) {
			return function + " is not instrumented: add --instrument " + file
		}
	}
	return ""
}

func (a *app) printReproduced(row reportJSON, asJSON bool) error {
	a.weigh(row.Verdict == collided, row.Verdict == string(actors.KeptApart))
	if a.progress.clear(); asJSON {
		return printJSON(os.Stdout, []reportJSON{row})
	}
	lines := []string{fmt.Sprintf("%s: %s: %s", strings.Join(row.Functions, " / "), row.Verdict, row.Reason)}
	if row.ID != "" {
		lines = append(lines, fmt.Sprintf("  race %s on %s%s", row.ID, cmp.Or(row.Field, "an unnamed field"), remarks(hiddenRemark(row.HiddenBy))))
		for _, call := range row.Program {
			lines = append(lines, "    "+call)
		}
		lines = append(lines, "  `"+a.commandLine("show", row.ID)+"` explains it, and `"+a.commandLine("export", row.ID)+"` writes it out")
	}
	_, err := fmt.Println(strings.Join(lines, "\n"))
	return err
}
