package bench

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/vmhost"
	"github.com/fsrace/fsrace/vmhost/xfstests"
)

// Which sides of the benchmark of bugs run.
const (
	BothSides   = "both"
	FsraceSide  = "fsrace"
	StockSide   = "stock"
	StressSide  = "stress"
	NeitherSide = "none" // only read what has been kept
)

// BugsOptions say which bugs to look for, and how.
type BugsOptions struct {
	Dir      string   // has the table and the patches
	Only     []string // ids; all bugs if there is none
	Together bool     // fsrace's campaigns have all the chosen patches in one kernel
	Side     string
	Keep     string // a folder for the results, which are then not made again
	Again    bool   // make them again all the same
	Serial   bool   // the stock kernel's processors share one thread
	Xfstests string // a built tree, for the side of fsstress and fsx
}

// A BugResult is what each side made of a bug. A side that has not run is nil.
type BugResult struct {
	Bug
	Ours   *Hunt `json:"fsrace"`
	Theirs *Hunt `json:"stock"`
	Stress *Hunt `json:"stress,omitempty"`
}

// A Hunt is one side's search for one bug.
type Hunt struct {
	Seconds  float64  `json:"seconds"` // until it had the bug, or -1 if it never had
	Kind     string   `json:"kind"`
	Title    string   `json:"title"`
	Runs     int      `json:"runs"`
	Settings string   `json:"settings"`
	Apart    []Apart  `json:"apart"`
	Console  []string `json:"console,omitempty"` // of the stock kernel's report
}

// An Apart is harm that does not count.
type Apart struct {
	Seconds float64 `json:"seconds"`
	Kind    string  `json:"kind"`
	Title   string  `json:"title"`
	Reason  string  `json:"reason"`
}

const inUnpatchedToo = "the unpatched kernel has it too"

const never = -1

func (h *Hunt) found() bool { return h != nil && h.Seconds != never }

// A bugBench is one call of Bugs.
type bugBench struct {
	Bench
	BugsOptions
	bugs    []Bug
	results []BugResult // one for each bug
	shelf   shelf
}

// Bugs has fsrace look for each bug of a folder, and then a stock kernel with KASAN and lockdep.
// After an error it returns the results that it has.
func (b Bench) Bugs(ctx context.Context, o BugsOptions) ([]BugResult, error) {
	bb := &bugBench{Bench: b, BugsOptions: o}
	if o.Keep == "" {
		scratch, err := os.MkdirTemp("", "fsrace-bugs-")
		if err != nil {
			return nil, err
		}
		defer os.RemoveAll(scratch)
		bb.shelf.dir = scratch
	}
	if err := bb.prepare(ctx); err != nil {
		return nil, err
	}
	if o.runs(FsraceSide) {
		if err := bb.runCampaigns(ctx); err != nil {
			return bb.results, err
		}
	}
	if o.runs(StockSide) {
		err := bb.runStockKernels(ctx, func(r *BugResult) **Hunt { return &r.Theirs }, bb.repeatCampaign)
		if err != nil {
			return bb.results, err
		}
	}
	if o.runs(StressSide) {
		return bb.results, bb.runStockKernels(ctx, func(r *BugResult) **Hunt { return &r.Stress }, bb.stress)
	}
	return bb.results, nil
}

func (o BugsOptions) runs(side string) bool {
	return o.Side == side || o.Side == BothSides && (side != StressSide || o.Xfstests != "")
}

// prepare finds all that is wrong with the input, before anything is built.
func (b *bugBench) prepare(ctx context.Context) error {
	if b.Side == StressSide && b.Xfstests == "" {
		return jobs.BadInputf("--side stress runs fsstress and fsx: give --xfstests a built tree that has them")
	}
	if b.Keep == "" && !b.runs(FsraceSide) && b.Side != StressSide {
		return jobs.BadInputf("--side %s needs the results of fsrace's side: "+
			"run that with --keep FOLDER, and give the same folder here", b.Side)
	}
	catalog, err := b.Env.Catalog()
	if err != nil {
		return err
	}
	if b.bugs, err = readBugs(b.Dir, b.Only, catalog); err != nil {
		return err
	}
	if err := b.readKept(); err != nil || b.Side == NeitherSide {
		return err
	}
	for _, bug := range b.bugs {
		if err := b.Env.CheckDiffs(ctx, b.kernelWith(bug)); err != nil {
			return err
		}
		if _, err := xfstests.Open(b.Xfstests, bug.FS); err != nil && b.runs(StressSide) {
			return jobs.BadInput(err)
		}
	}
	if !b.Together {
		return nil
	}
	if err := b.Env.CheckDiffs(ctx, b.kernelWith(b.bugs...)); err != nil {
		return fmt.Errorf("each patch applies alone, but not all together, so leave out --together or one bug: %w", err)
	}
	return nil
}

func (b *bugBench) readKept() error {
	if err := b.shelf.open(b.Keep, b.Options); err != nil {
		return err
	}
	for _, bug := range b.bugs {
		result := BugResult{Bug: bug}
		if err := b.shelf.load(&result); err != nil {
			return err
		}
		if b.Again && b.runs(FsraceSide) {
			result.Ours, result.Theirs = nil, nil
		}
		if b.Side == StockSide && result.Ours == nil {
			return jobs.BadInputf("%s has no campaign of %s, whose programs the stock kernel is to run: "+
				"run --side fsrace first, with the same patch, kernel, --for, --vms and --seed", b.Keep, bug.ID)
		}
		if b.Again && b.runs(StockSide) {
			result.Theirs = nil
		}
		if b.Again && b.runs(StressSide) {
			result.Stress = nil
		}
		b.results = append(b.results, result)
	}
	return nil
}

// kernelWith is the unpatched kernel if there is no bug.
func (b *bugBench) kernelWith(bugs ...Bug) jobs.Kernel {
	kernel := b.Options.Kernel
	for _, bug := range bugs {
		kernel.Diffs = append(slices.Clip(kernel.Diffs), bug.patch)
	}
	return kernel
}

// optionsFor tells a campaign nothing of a bug but its file system and its profile.
func (b *bugBench) optionsFor(bug Bug, kernel jobs.Kernel) jobs.Options {
	o := b.Options
	o.FS, o.Profiles, o.Kernel = bug.FS, []string{bug.Profile}, kernel
	return o
}

func (b *bugBench) build(ctx context.Context, bug Bug, kernel jobs.Kernel) (*vmhost.Guest, error) {
	catalog, err := b.Env.Catalog()
	if err != nil {
		return nil, err
	}
	fs, err := catalog.Find(bug.FS, bug.Profile)
	if err != nil {
		return nil, err
	}
	return b.Env.Build(ctx, kernel, fs)
}

// BugTable ends with lines that have no cells: the stock kernel's reports, the harm that does not count, and the sums.
func BugTable(results []BugResult) []string {
	stressed := slices.ContainsFunc(results, func(r BugResult) bool { return r.Stress != nil })
	ifStressed := func(text string) string {
		if stressed {
			return text
		}
		return ""
	}
	lines := []string{"ID\tFS\tPROFILE\tBUG\tFSRACE\tSTOCK" + ifStressed("\tSTRESS") + "\tFOUND AS\tTITLE"}
	var notes []string
	var ours, theirs, stress []*Hunt
	for _, r := range results {
		kind, title := "-", "-"
		if r.Ours.found() {
			kind, title = r.Ours.Kind, jobs.Printable(r.Ours.Title)
		}
		lines = append(lines, fmt.Sprintf("%s\t%s\t%s\t%s\t%s\t%s\t%s\t%s", r.ID, r.FS, r.Profile,
			jobs.Printable(r.Kind), r.Ours.time(), r.Theirs.time()+ifStressed("\t"+r.Stress.time()), kind, title))
		notes = slices.Concat(notes, r.Theirs.report(r.ID+", stock"), r.Stress.report(r.ID+", stress"),
			r.Ours.notes(r.ID+", fsrace"), r.Theirs.notes(r.ID+", stock"), r.Stress.notes(r.ID+", stress"))
		ours, theirs, stress = append(ours, r.Ours), append(theirs, r.Theirs), append(stress, r.Stress)
	}
	sums := fmt.Sprintf("fsrace %s; the stock kernel %s", share(ours), share(theirs))
	return slices.Concat(lines, notes, []string{sums + ifStressed("; fsstress, fsx and fsck "+share(stress))})
}

func (h *Hunt) report(side string) []string {
	if !h.found() {
		return nil
	}
	return []string{side + ": " + jobs.Printable(h.Title)}
}

func (h *Hunt) time() string {
	if h == nil {
		return "not run"
	}
	return secondsOrNever(h.Seconds)
}

func (h *Hunt) notes(side string) (lines []string) {
	if h == nil {
		return nil
	}
	for _, a := range h.Apart {
		lines = append(lines, jobs.Printable(
			fmt.Sprintf("%s, not counted at %s: %s: %s", side, secondsOrNever(a.Seconds), a.Title, a.Reason)))
	}
	return lines
}

func share(hunts []*Hunt) string {
	found, ran := 0, 0
	for _, h := range hunts {
		if h != nil {
			ran++
		}
		if h.found() {
			found++
		}
	}
	if ran == 0 {
		return "has not run"
	}
	return fmt.Sprintf("found %d of %d", found, ran)
}
