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
	"github.com/fsrace/fsrace/vmhost"
)

// With the minimising that follows, a report then takes about five minutes at most.
const timeForAReport = 4 * time.Minute

// A Reproduction is what came of seeking one report.
type Reproduction struct {
	verdict.Judgement
	Sort      string   // of report
	Functions []string // that it names
	FS        string
	Found     finding.Entry   // minimised; its Finding is nil unless what was reported has happened
	Harm      []finding.Entry // that the campaign has met on its way
}

// KCSANSort is the Sort of a data race's report.
const KCSANSort = "KCSAN report"

// Reproduce takes the reports of a file in turn. Those on one file
// system share a campaign, so each starts from what the last has learnt.
func (e *Env) Reproduce(ctx context.Context, o Options, file string, each func(Reproduction) error) error {
	all, err := ReadFile(file, "give --report a file with a report of the kernel's in it", readReports)
	if err != nil {
		return err
	}
	catalog, err := e.Catalog()
	if err != nil {
		return err
	}
	o.For = cmp.Or(o.For, timeForAReport)
	r := reproducer{e, catalog, o, map[string]*Plan{}, each}
	for _, report := range all.harm {
		if err := take(ctx, r, report.Text, report, (*Plan).reproduceHarm); err != nil {
			return err
		}
	}
	for _, report := range all.races {
		if err := take(ctx, r, report.Text, report, (*Plan).reproduceRace); err != nil {
			return err
		}
	}
	return nil
}

type reproducer struct {
	*Env
	catalog *vmhost.Catalog
	options Options
	plans   map[string]*Plan // by file system
	each    func(Reproduction) error
}

// take seeks a report on the file system that its text names most, unless the options name one.
func take[Report any](
	ctx context.Context, r reproducer, text string, report Report,
	seek func(*Plan, context.Context, *storage.Store, Report) (Reproduction, error),
) (err error) {
	o := r.options
	o.FS = cmp.Or(o.FS, likeliestFS(r.catalog, func(folders []string) int { return mentions(text, folders) }))
	if r.plans[o.FS] == nil {
		r.plans[o.FS], err = r.Prepare(ctx, o)
		if err != nil {
			return err
		}
	}
	store, err := r.Open(ctx, Create)
	if err != nil {
		return err
	}
	defer store.Close()
	reproduction, err := seek(r.plans[o.FS], ctx, store, report)
	if err != nil {
		return err
	}
	return r.each(reproduction)
}

// mentions counts how often a report has the names of some folders, as in ext4_sync_file, jbd2/sda or xfsaild.
func mentions(text string, folders []string) (n int) {
	for _, folder := range folders {
		n += strings.Count(text, strings.TrimSuffix(path.Base(folder), ".c"))
	}
	return n
}

// pursue runs the campaign until its focus is met or its time is up, and returns all its findings.
func (p *Plan) pursue(
	ctx context.Context, store *storage.Store, r *Reproduction, what string, syscalls []string,
) ([]finding.Entry, error) {
	p.env.Progress.Note(fmt.Sprintf("seeking %s on %s, with the calls: %s",
		what, p.FS, cmp.Or(strings.Join(syscalls, ", "), "any")))
	p.favoured = syscalls
	status, err := p.Run(ctx, store)
	if err = cmp.Or(err, ctx.Err()); err != nil {
		return nil, err
	}
	findings, err := query.ReadFindings(ctx, store, nil, p.Campaigns...)
	if err != nil {
		return nil, err
	}
	r.Harm = finding.Filter(findings.Shown(), func(e finding.Entry) bool {
		return e.Harmful() && e.Id != status.Found.GetId()
	})
	if status.Found == nil {
		return findings.Entries, nil
	}
	r.Found = finding.Entry{Finding: status.Found, Campaign: status.Campaign}
	r.Judgement = verdict.Judgement{Verdict: verdict.StillRaces, Reason: strings.Join(r.Found.Locations(), " with ")}
	if r.Found.Harmful() {
		r.Judgement = verdict.Judgement{Verdict: verdict.StillHappens, Reason: r.Found.Title}
	}
	return findings.Entries, p.env.minimise(ctx, store, &r.Found)
}

func (p *Plan) reproduceRace(ctx context.Context, store *storage.Store, report kcsan.Report) (Reproduction, error) {
	r := Reproduction{Sort: KCSANSort, Functions: report.Functions, FS: p.FS}
	if reason := outOfScope(report, p.Sites); reason != "" {
		r.Judgement = verdict.Judgement{Verdict: verdict.NotReached, Reason: reason}
		return r, nil
	}
	reported := race.NewReported(report, p.Sites, p.Guest.Release)
	p.focus = focus.OnReport(p.Sites, reported)
	entries, err := p.pursue(ctx, store, &r, report.Title(), report.Syscalls())
	if err == nil && r.Found.Finding == nil {
		r.Judgement, err = p.judgeReport(ctx, store, reported, entries)
	}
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
