package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// The campaign stops this often, to replay in the base what it has found.
const checkRound = time.Minute

// A check is one patch on one file system.
type check struct {
	*app
	*plan
	patch      *vmhost.Patch
	base       *vmhost.Guest
	comparison actors.Comparison
	guilty     bool // the patch has been seen to add a race
}

func (a *app) checkCommand() *cobra.Command {
	var base string
	var first bool
	command := &cobra.Command{
		Use:   "check --base REV",
		Short: "Say whether a patch adds a race",
		Long: "Say whether a patch adds a race. It fuzzes toward the code that the tree, with its uncommitted\n" +
			"changes, has over REV, and replays in REV each race that it finds there.\n\n" +
			"The exit status is 1 for a race on a new field, with a new writer, or for a dropped lock or\n" +
			"marking. It is 4 if no hunk was reached.",
		Example: "  fsrace check --base HEAD\n  fsrace check --kernel ~/linux --base origin/master --for 30m",
		Args:    cobra.NoArgs,
	}
	f := addCampaignFlags(command, "", 10*time.Minute)
	command.Flags().StringVar(&base, "base", "", "the git `commit` that the patch applies to")
	command.Flags().BoolVar(&first, "first", false, "stop as soon as the patch is seen to add a race")
	command.Flags().Lookup("fs").Usage = "the file system to test (default: $FSTYP, else the one whose files the patch changes most, else ext4)"
	_ = command.MarkFlagRequired("base") // it has just been added
	command.RunE = func(command *cobra.Command, _ []string) error { return a.check(command.Context(), f, base, first) }
	return command
}

func (a *app) check(ctx context.Context, f *campaignFlags, base string, first bool) (err error) {
	c := &check{app: a}
	suppressions, err := a.readSuppressions()
	if err != nil {
		return err
	}
	if c.patch, err = vmhost.ReadPatch(ctx, f.kernel, base); err != nil {
		return err
	}
	if len(c.patch.Hunks) == 0 {
		a.progress.note("the tree does not differ from " + base)
		return nil
	}
	if err := c.prepare(ctx, f); err != nil {
		return err
	}
	changed := c.comparison.Change.Functions
	if len(changed) == 0 {
		a.progress.note("the patch changes no code of this kernel; if it should, turn that on with --kconfig or --config")
		return nil
	}
	a.progress.note(fmt.Sprintf("the patch changes %s: %.300s", plural(len(changed), "function"), strings.Join(changed, ", ")))
	return a.withStore(ctx, true, func(store *storage.Store) error {
		findings, err := c.hunt(ctx, store, suppressions, first)
		if err != nil {
			return err
		}
		return c.report(context.WithoutCancel(ctx), store, findings)
	})
}

// prepare builds the base first, so that the objects are left as the next edit needs them.
func (c *check) prepare(ctx context.Context, f *campaignFlags) (err error) {
	if f.fs == "" {
		if f.fs, err = c.inferFS(); err != nil {
			return err
		}
	}
	targets, err := c.app.targets(ctx, &f.targetFlags, nil)
	if err != nil {
		return err
	}
	if c.base, err = c.host().BuildBase(ctx, c.patch, c.withFileSystem(f.build, targets[0].FileSystem)); err != nil {
		return err
	}
	if c.plan, err = c.app.prepare(ctx, f, nil); err != nil {
		return err
	}
	before, err := c.base.Sites()
	if err != nil {
		return err
	}
	change := analysis.NewChange(before, c.sites)
	c.focus = change.Focus(c.sites)
	c.comparison = actors.Comparison{Head: c.sites, Change: change, Focus: c.focus}
	return nil
}

func (c *check) inferFS() (string, error) {
	catalog, err := c.catalog()
	if err != nil {
		return "", err
	}
	chosen, most := "ext4", 0
	for _, name := range catalog.Names() {
		fs, err := catalog.Find(name, vmhost.DefaultProfile)
		if err != nil {
			return "", err
		}
		own := slices.DeleteFunc(slices.Clone(c.patch.Hunks), func(h messages.Hunk) bool { return !(coverage.Tally{File: h.File}).Within(fs.Folders...) })
		if len(own) > most {
			chosen, most = name, len(own)
		}
	}
	return chosen, nil
}

// hunt goes on until the time is up and every race that it found has been replayed. Ctrl-C ends it with what it has.
func (c *check) hunt(ctx context.Context, store *storage.Store, suppressions []analysis.Suppression, first bool) (findings actors.Findings, err error) {
	for began, limit := time.Now(), c.duration; err == nil && ctx.Err() == nil && time.Since(began) < limit && (!first || !c.guilty); c.seed++ {
		c.duration = max(min(checkRound, limit-time.Since(began)), time.Second)
		if _, err = c.takeTurns(ctx, store, c.plan); err == nil {
			findings, err = actors.ReadFindings(context.WithoutCancel(ctx), store, suppressions, c.campaigns...)
		}
		for i := 0; err == nil && i < len(c.campaigns); i++ {
			err = c.replayInBase(ctx, findings, i, first)
		}
		if c.runs.n > 0 {
			break
		}
	}
	if errors.Is(err, context.Canceled) && findings.Rules != nil {
		err = nil
	}
	return findings, err
}

func (c *check) replayInBase(ctx context.Context, findings actors.Findings, campaign int, first bool) error {
	pending := slices.DeleteFunc(c.comparison.Pending(findings), func(r analysis.Race) bool { return r.Campaign.Id != c.campaigns[campaign].Id })
	if len(pending) == 0 {
		return nil
	}
	return c.withHunter(ctx, c.base, c.plan.targets[campaign], func(base actors.Hunter) error {
		for _, race := range pending {
			if err := c.comparison.Replay(ctx, base, race); err != nil {
				return err
			}
			if blame, _ := c.comparison.Blame(findings, race); blame.Fails() {
				c.guilty = true
				c.progress.note(fmt.Sprintf("%s: %s on %s", blame, strings.Join(race.Functions, " / "), race.Field))
			}
			if first && c.guilty {
				break
			}
		}
		return nil
	})
}

func (c *check) report(ctx context.Context, store *storage.Store, findings actors.Findings) error {
	added, notes := findings, []string{""}
	added.Races, added.Crashes = nil, nil
	for _, race := range findings.Shown().Races {
		blame, race := c.comparison.Blame(findings, race)
		if blame == actors.Old {
			continue
		}
		note := fmt.Sprintf("%s: %s, %s / %s%s", blame, race.Id, race.First.Location(), race.Second.Location(), c.origin(ctx, race))
		if blame.Fails() {
			added.Races, c.verdict = append(added.Races, race), exitRace
		} else {
			note = "note: " + note
		}
		notes = append(notes, strings.Map(printable, note))
	}
	covered, err := actors.ReadCoverage(ctx, store, c.campaigns...)
	if err != nil {
		return err
	}
	reached, missed := covered.Hunks(c.sites, c.patch.Hunks)
	for _, hunk := range missed {
		notes = append(notes, "never reached: "+strings.Map(printable, hunk.String()))
	}
	left := len(c.comparison.Pending(findings))
	if left > 0 {
		notes = append(notes, "not compared with the base: "+plural(left, "race"))
	}
	if c.verdict == 0 && (len(reached) == 0 && len(missed) > 0 || left > 0) {
		c.verdict = exitInconclusive
	}
	c.progress.clear()
	err = printFindings(os.Stdout, added, c.asJSON)
	c.progress.note(strings.Join(append(notes, fmt.Sprintf("the patch adds %s; reached %d of %s with code",
		plural(len(added.Races), "race"), len(reached), plural(len(reached)+len(missed), "hunk"))), "\n"))
	return err
}

// origin names the commit of a series that touched one of a race's lines, the innermost first.
func (c *check) origin(ctx context.Context, race analysis.Race) string {
	for _, frame := range slices.Concat(race.First.Stack, race.Second.Stack) {
		if slices.ContainsFunc(c.patch.Hunks, func(h messages.Hunk) bool { return h.Has(frame.File, frame.Line) }) {
			if commit := c.patch.Commit(ctx, frame.File, frame.Line); commit != "" {
				return ", from " + commit
			}
		}
	}
	return ""
}
