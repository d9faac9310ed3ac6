package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/analysis/baseline"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/focus"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// Nightly is Fuzz, steered toward the code that has changed since a baseline. It holds
// the findings against that. With no file, the baseline is empty.
func (e *Env) Nightly(ctx context.Context, o Options, file string) (Result, *Review, error) {
	known, err := readBaseline(file)
	if err != nil {
		return Result{}, nil, err
	}
	n := nightly{Env: e, baseline: known}
	result, err := e.fuzz(ctx, o, n.aim)
	if err != nil {
		return Result{}, nil, err
	}
	return result, n.review(finding.Filter(result.Findings, finding.Entry.Shown)), nil
}

type nightly struct {
	*Env
	baseline *baseline.Baseline
	sites    *messages.SiteTable
	changed  []string
}

func (n *nightly) aim(p *Plan) error {
	others, err := n.otherFolders(p.Campaigns)
	if err != nil {
		return err
	}
	n.sites = p.Sites
	n.changed = n.baseline.Changed(p.Sites, others)
	if !n.baseline.HasCode() {
		return nil
	}
	note := prose.Plural(len(n.changed), "function") + " changed since the baseline: " + listed(n.changed)
	n.Progress.Note(strings.TrimSuffix(note, ": "))
	if p.focus == nil && len(n.changed) > 0 {
		p.focus = focus.Toward(p.Sites, n.changed)
	}
	return nil
}

func (n *nightly) review(shown []finding.Entry) *Review {
	r := &Review{}
	for _, entry := range shown {
		blame := n.baseline.Blame(entry, n.sites, n.changed)
		r.Findings = append(r.Findings, verdict.Blamed{Entry: entry, Blame: blame})
	}
	r.Conclusion = shares(finding.CensusOf(r.Added()), finding.CensusOf(shown)) + " new to the baseline"
	return r
}

// shares returns "1 of 2 deadlocks and 0 of 5 races".
func shares(part, whole finding.Census) string {
	phrases := whole.Phrases()
	for i, kind := range whole.Kinds() {
		phrases[i] = fmt.Sprint(part[kind], " of ", phrases[i])
	}
	return cmp.Or(prose.List(phrases), whole.String())
}

func readBaseline(name string) (*baseline.Baseline, error) {
	b := &baseline.Baseline{}
	if name == "" {
		return b, nil
	}
	read := func(name string, r io.Reader) (*baseline.Baseline, error) { return b, b.Read(name, r) }
	return ReadFile(name, "give --baseline a file that `fsrace export --format baseline` wrote", read)
}

// otherFolders returns those of the file systems that none of some campaigns is on.
func (e *Env) otherFolders(campaigns []*messages.Campaign) (folders []string, err error) {
	catalog, err := e.Catalog()
	if err != nil {
		return nil, err
	}
	for _, name := range catalog.Names() {
		if !slices.ContainsFunc(campaigns, func(c *messages.Campaign) bool { return c.Fs == name }) {
			fs, _ := catalog.Find(name, vmhost.DefaultProfile) // which each has
			folders = append(folders, fs.Folders...)
		}
	}
	return folders, nil
}

// Baseline makes one of the campaigns of the newest kernel, on one file system or
// on all. What the file of an older one knows stays, verdicts and all.
func (e *Env) Baseline(ctx context.Context, older, fs string) (*baseline.Baseline, error) {
	b, baselineErr := readBaseline(older)
	suppressions, suppressionsErr := e.ReadSuppressions()
	if err := errors.Join(suppressionsErr, baselineErr); err != nil {
		return nil, err
	}
	store, err := e.Open(ctx, Existing)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	campaigns, err := campaignsOn(ctx, store, fs)
	if err != nil {
		return nil, err
	}
	if len(campaigns) == 0 {
		return nil, BadInputf("the work folder has no such campaign: run `fsrace fuzz` first")
	}
	campaigns = onNewestKernel(campaigns)
	sites, sitesErr := e.SitesOf(ctx, store, campaigns[len(campaigns)-1])
	others, othersErr := e.otherFolders(campaigns)
	findings, err := query.ReadFindings(ctx, store, suppressions, campaigns...)
	if err = errors.Join(err, sitesErr, othersErr); err != nil {
		return nil, err
	}
	b.SetCode(sites, others)
	b.SetBuild(campaigns[0].Kernel)
	return b, addFindings(ctx, store, b, findings.Entries, sites)
}

// addFindings also adds the locks that guard their fields.
func addFindings(
	ctx context.Context, store *storage.Store, b *baseline.Baseline, entries []finding.Entry, sites *messages.SiteTable,
) error {
	for _, group := range finding.Grouped(entries) {
		for _, entry := range group {
			if err := checkKind(entry.Id, entry.Kind); err != nil {
				return err
			}
			b.Add(entry, sites)
		}
		head := group[0]
		if head.Harmful() || head.Field == "" || head.HiddenBy != "" && head.Triage == nil {
			continue
		}
		stats, err := store.DB.SiteStats(ctx, head.Campaign.Id, head.Field)
		if err != nil {
			return err
		}
		b.SetLocks(head.Fs, head.Field, stats, sites.Function)
	}
	return nil
}
