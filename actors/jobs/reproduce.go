package jobs

import (
	"cmp"
	"context"
	"fmt"
	"path"
	"slices"
	"strings"
	"time"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/focus"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// With the minimising that follows, a report then takes about five minutes at most.
const timeForAReport = 4 * time.Minute

// A Reproduction is what came of seeking one report.
type Reproduction struct {
	verdict.Judgement
	Report kcsan.Report
	FS     string
	Race   finding.Entry   // minimised; its Finding is nil unless the two sides collided
	Harm   []finding.Entry // that the campaign has met on its way
}

// Reproduce takes the KCSAN reports of a file in turn. Those on one file
// system share a campaign, so each starts from what the last has learnt.
func (e *Env) Reproduce(ctx context.Context, o Options, file string, each func(Reproduction) error) error {
	reports, err := ReadFile(file, "give --report a file with a KCSAN report in it", kcsan.Read)
	if err != nil {
		return err
	}
	catalog, err := e.Catalog()
	if err != nil {
		return err
	}
	o.For = cmp.Or(o.For, timeForAReport)
	plans := map[string]*Plan{}
	for _, report := range reports {
		own := o
		own.FS = cmp.Or(o.FS, likeliestFS(catalog, func(folders []string) int { return mentions(report, folders) }))
		if plans[own.FS] == nil {
			if plans[own.FS], err = e.Prepare(ctx, own); err != nil {
				return err
			}
		}
		reproduction, err := plans[own.FS].reproduce(ctx, report)
		if err != nil {
			return err
		}
		if err := each(reproduction); err != nil {
			return err
		}
	}
	return nil
}

// mentions counts how often a report has the names of some folders, as in ext4_sync_file, jbd2/sda or xfsaild.
func mentions(report kcsan.Report, folders []string) (n int) {
	for _, folder := range folders {
		n += strings.Count(report.Text, strings.TrimSuffix(path.Base(folder), ".c"))
	}
	return n
}

func (p *Plan) reproduce(ctx context.Context, report kcsan.Report) (Reproduction, error) {
	r := Reproduction{Report: report, FS: p.FS}
	p.env.Progress.Note(fmt.Sprintf("seeking %s on %s, with the calls: %s",
		report.Title(), p.FS, cmp.Or(strings.Join(report.Syscalls(), ", "), "any")))
	store, err := p.env.Open(ctx, Create)
	if err != nil {
		return r, err
	}
	defer store.Close()
	if reason := outOfScope(report, p.Sites); reason != "" {
		r.Judgement = verdict.Judgement{Verdict: verdict.NotReached, Reason: reason}
		return r, nil
	}
	reported := race.NewReported(report, p.Sites, p.Guest.Release)
	p.focus, p.favoured = focus.OnReport(p.Sites, reported), report.Syscalls()
	status, err := p.Run(ctx, store)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return r, err
	}
	findings, err := query.ReadFindings(ctx, store, nil, p.Campaigns...)
	if err != nil {
		return r, err
	}
	r.Harm = finding.Filter(findings.Shown(), finding.Entry.Harmful)
	if status.Found == nil {
		r.Judgement, err = p.judgeReport(ctx, store, reported, findings.Entries)
		return r, err
	}
	r.Race = finding.Entry{Finding: status.Found, Campaign: status.Campaign}
	r.Judgement = verdict.Judgement{Verdict: verdict.StillRaces, Reason: strings.Join(r.Race.Locations(), " with ")}
	err = p.env.minimise(ctx, store, &r.Race)
	return r, err
}

// outOfScope says why no run could reach a side, if that is plain from the kernel alone.
func outOfScope(report kcsan.Report, sites *messages.SiteTable) string {
	instrumented := new(coverage.Set).Blocks(sites)
	for _, function := range report.Functions {
		file := sites.FileOf(function)
		isInFile := func(t coverage.Tally) bool { return t.File == file }
		switch {
		case file == "":
			return "this kernel has no function " + function +
				": give the report's own tree with --kernel, and its options with --kconfig"
		case strings.HasSuffix(file, ".c") && !slices.ContainsFunc(instrumented, isInFile):
			return function + " is not instrumented: add --instrument " + file
		}
	}
	return ""
}

// judgeReport says why the campaign has not made a reported race collide. It reads from
// the stored runs the trail that a replay gets from its own.
func (p *Plan) judgeReport(
	ctx context.Context, store *storage.Store, reported *race.Reported, entries []finding.Entry,
) (verdict.Judgement, error) {
	const runsRead = 12 // of those that made both accesses
	id := p.Campaigns[0].Id
	seen, err := store.DB.AccessSites(ctx, id)
	if err != nil {
		return verdict.Judgement{}, err
	}
	var trail verdict.Trail
	pcs := reported.SitesAmong(seen)
	for side := range pcs {
		trail.Reached[side] = len(pcs[side]) > 0 || reported.Sides[side].Function() == ""
	}
	trail.Predicted = slices.ContainsFunc(entries, func(e finding.Entry) bool { return p.focus.Has(e.Finding) })
	if trail.Predicted || trail.Reached != [2]bool{true, true} {
		return trail.JudgeReport(reported.Report), nil
	}
	runs, err := store.DB.RunsAt(ctx, id, pcs, runsRead)
	if err != nil {
		return verdict.Judgement{}, err
	}
	kernel := index.NewKernel(p.Campaigns[0].Fs, p.Sites)
	for _, run := range runs {
		t, err := store.DB.ArchivedTrace(ctx, id, run)
		if err != nil {
			return verdict.Judgement{}, err
		}
		if t.Validate() == nil {
			trail.Add(&messages.Sighting{Guards: reported.Guards(kernel.Index(nil, t))})
		}
	}
	return trail.JudgeReport(reported.Report), nil
}
