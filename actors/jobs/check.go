package jobs

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// CheckOptions say which patch to check. If they name no file system, it is the one that the patch changes most.
type CheckOptions struct {
	Options
	Base  string // the git commit that the patch applies to
	First bool   // stop as soon as the patch is seen to add a finding
}

// A check is one patch on one file system.
type check struct {
	*Env
	CheckOptions
	suppressions []finding.Suppression

	patch      *vmhost.Patch
	base       *vmhost.Guest
	tested     []Target // those of the plan, which a kernel that does not start may leave unmade
	plan       *Plan
	comparison *verdict.Comparison
}

// Check fuzzes toward the code that a tree has over its base, and replays in the base what it finds.
func (e *Env) Check(ctx context.Context, o CheckOptions) (*Review, error) {
	c := &check{Env: e, CheckOptions: o}
	review, err := c.run(ctx)
	if errors.Is(err, vmhost.ErrKernelFailed) && c.baseStarts(ctx) {
		return c.reviewNoStart(err), nil
	}
	return review, err
}

func (c *check) run(ctx context.Context) (_ *Review, err error) {
	if c.suppressions, err = c.ReadSuppressions(); err != nil {
		return nil, err
	}
	if c.patch, err = vmhost.ReadPatch(ctx, c.Kernel.Source, c.Base); err != nil {
		return nil, err
	}
	if len(c.patch.Hunks) == 0 {
		return &Review{Conclusion: "the tree does not differ from " + c.Base}, nil
	}
	if err := c.prepare(ctx); err != nil {
		return nil, err
	}
	switch changed := c.comparison.Change.Functions; {
	case c.plan.Guest.ID == c.base.ID:
		return &Review{
			Conclusion: "the patch changes no code of this kernel; " +
				"if it should, turn that on with --kconfig or --config",
		}, nil
	case len(changed) == 0:
		c.Progress.Note("the patch changes no function, but may change data, so it is checked for harm alone")
	default:
		c.Progress.Note("the patch changes " + prose.Plural(len(changed), "function") + ": " + listed(changed))
	}
	store, err := c.Open(ctx, Create)
	if err != nil {
		return nil, err
	}
	defer store.Close()
	findings, err := c.fuzzAndCompare(ctx, store)
	if err != nil {
		return nil, err
	}
	return c.review(context.WithoutCancel(ctx), store, findings)
}

// prepare builds the base first, so that the objects are left as the next edit needs them.
func (c *check) prepare(ctx context.Context) error {
	catalog, err := c.Catalog()
	if err != nil {
		return err
	}
	c.FS = cmp.Or(c.FS, likeliestFS(catalog, c.hunksWithin))
	if c.Profiles == nil && !c.isOwn(c.TargetOptions) {
		var files []string
		for _, hunk := range c.patch.Hunks {
			files = append(files, hunk.File)
		}
		c.Profiles = likeliestProfiles(catalog, c.FS, files)
	}
	if c.tested, err = c.targets(ctx, c.TargetOptions, nil); err != nil {
		return err
	}
	if c.base, err = c.host().BuildBase(ctx, c.patch, c.options(c.Kernel, c.tested[0].FileSystem)); err != nil {
		return err
	}
	if c.plan, err = c.Prepare(ctx, c.Options); err != nil {
		return err
	}
	baseSites, err := c.base.Sites()
	if err != nil {
		return err
	}
	c.comparison = verdict.NewComparison(baseSites, c.plan.Sites)
	c.plan.focus = c.comparison.Focus
	return nil
}

func (c *check) hunksWithin(folders []string) (hunks int) {
	for _, hunk := range c.patch.Hunks {
		if (coverage.Tally{File: hunk.File}).Within(folders...) {
			hunks++
		}
	}
	return hunks
}

// baseStarts reports whether the base boots, and mounts and ages each image.
func (c *check) baseStarts(ctx context.Context) bool {
	starts := func(target Target) bool {
		session, err := runner.Start(ctx, c.base, target.FileSystem)
		if err != nil {
			return false
		}
		defer session.Close()
		_, err = session.Run(ctx, &messages.RunRequested{})
		return err == nil
	}
	return c.base != nil && !slices.ContainsFunc(c.tested, func(target Target) bool { return !starts(target) })
}

// reviewNoStart takes it for a crash that the patched kernel does not boot, mount or age, though the base does.
func (c *check) reviewNoStart(failure error) *Review {
	const title = "the kernel does not boot, mount or age the image"
	fs := c.tested[0].Name
	crash := &messages.Crash{Id: messages.ID(fs, title), Fs: fs, Title: title, Console: failure.Error()}
	campaign := &messages.Campaign{Fs: fs, KernelRelease: c.base.Release}
	entry := finding.Entry{Finding: crash.AsFinding(), Campaign: campaign}
	return &Review{
		Findings:   []verdict.Blamed{{Entry: entry, Blame: verdict.New}},
		Notes:      strings.Split(failure.Error(), "\n"),
		Conclusion: "the base starts, and with the patch the kernel does not",
	}
}

func (c *check) review(ctx context.Context, store *storage.Store, findings *query.Findings) (*Review, error) {
	covered, err := query.ReadCoverage(ctx, store.Bus, c.plan.Campaigns...)
	if err != nil {
		return nil, err
	}
	r := &Review{}
	for _, entry := range findings.Shown() {
		blamed := c.comparison.Blame(entry, findings.Of(entry.Group))
		// Unlike an old race, old harm cuts runs short, and so may hide what is new.
		if blamed.Blame != verdict.Old || entry.Harmful() {
			blamed.Commit = c.origin(ctx, blamed.Entry)
			r.Findings = append(r.Findings, blamed)
		}
		r.Inconclusive = r.Inconclusive || entry.Harmful() && blamed.Blame == verdict.Unclear
	}
	reach := reachOf(covered, c.plan.Sites, c.patch.Hunks, c.comparison.Change.Functions)
	r.Notes = append(r.Notes, reach.notes()...)
	left := c.comparison.Pending(findings.ShownVariants())
	if len(left) > 0 {
		r.Notes = append(r.Notes, "not compared with the base: "+finding.CensusOf(left).String())
	}
	r.Inconclusive = r.Inconclusive || len(left) > 0 || reach.missedAll()
	r.Conclusion = fmt.Sprintf("the patch adds %s; %s", finding.CensusOf(r.Added()), reach)
	return r, nil
}

// origin names the commit of a series that touched a line on one of a finding's stacks, the innermost first.
func (c *check) origin(ctx context.Context, entry finding.Entry) string {
	for _, frame := range entry.Frames() {
		if !slices.ContainsFunc(c.patch.Hunks, func(h messages.Hunk) bool { return h.Has(frame.File, frame.Line) }) {
			continue
		}
		if commit := c.patch.Commit(ctx, frame.File, frame.Line); commit != "" {
			return commit
		}
	}
	return ""
}
