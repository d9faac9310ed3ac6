package main

import (
	"context"
	"errors"
	"fmt"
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

// A check is one patch on one file system.
type check struct {
	*app
	*plan
	revision, junit string
	first           bool

	patch      *vmhost.Patch
	base       *vmhost.Guest
	tested     []actors.Target // those of the plan, which a kernel that does not start may leave unmade
	comparison actors.Comparison
	guilty     bool // the patch has been seen to add a race or a crash
}

func (a *app) checkCommand() *cobra.Command {
	c := &check{app: a}
	command := &cobra.Command{
		Use:   "check --base REV",
		Short: "Say whether a patch adds a race or a crash",
		Long: "Say whether a patch adds a race or a crash. It fuzzes toward the code that the tree, with its\n" +
			"uncommitted changes, has over REV, and replays in REV each race and crash that it finds.\n\n" +
			"The exit status is 1 for a warning, oops or hang that REV does not have, for a kernel that no\n" +
			"longer boots or mounts, and for a race on a new field, with a new writer, or for a dropped lock\n" +
			"or marking. It is 4 if no hunk was reached, or if it is unclear whether REV has a crash too.",
		Example: "  fsrace check --base HEAD\n  fsrace check --kernel ~/linux --base origin/master --for 30m",
		Args:    cobra.NoArgs,
	}
	f := addCampaignFlags(command, "", 10*time.Minute)
	command.Flags().StringVar(&c.revision, "base", "", "the git `commit` that the patch applies to")
	command.Flags().BoolVar(&c.first, "first", false, "stop as soon as the patch is seen to add a race or a crash")
	command.Flags().StringVar(&c.junit, "junit", "", junitUsage)
	command.Flags().Lookup("fs").Usage = "the file system to test (default: $FSTYP, else the one whose files the patch changes most, else ext4)"
	_ = command.MarkFlagRequired("base") // it has just been added
	command.RunE = func(command *cobra.Command, _ []string) error {
		err := c.run(command.Context(), f)
		if errors.Is(err, vmhost.ErrKernelFailed) && c.baseStarts(command.Context()) {
			return c.reportNoStart(err, f.asJSON)
		}
		return err
	}
	return command
}

func (c *check) run(ctx context.Context, f *campaignFlags) error {
	suppressions, err := c.readSuppressions()
	if err = errors.Join(err, checkJUnit(c.junit)); err != nil {
		return err
	}
	if c.patch, err = vmhost.ReadPatch(ctx, f.kernel, c.revision); err != nil {
		return err
	}
	if len(c.patch.Hunks) == 0 {
		c.progress.note("the tree does not differ from " + c.revision)
		return writeJUnit(c.junit, nil)
	}
	if err := c.prepare(ctx, f); err != nil {
		return err
	}
	switch changed := c.comparison.Change.Functions; {
	case c.guest.ID == c.base.ID:
		c.progress.note("the patch changes no code of this kernel; " +
			"if it should, turn that on with --kconfig or --config")
		return writeJUnit(c.junit, nil)
	case len(changed) == 0:
		c.progress.note("the patch changes no function, but may change data, so it is checked for crashes alone")
	default:
		c.progress.note(fmt.Sprintf("the patch changes %s: %.300s",
			plural(len(changed), "function"), strings.Join(changed, ", ")))
	}
	return c.withStore(ctx, true, func(store *storage.Store) error {
		findings, err := c.hunt(ctx, store, suppressions)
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
	c.tested, err = c.app.targets(ctx, &f.targetFlags, nil)
	if err != nil {
		return err
	}
	if c.base, err = c.host().BuildBase(ctx, c.patch, c.withFileSystem(f.build, c.tested[0].FileSystem)); err != nil {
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
	c.comparison = actors.Comparison{Head: c.sites, Base: before, Change: change, Focus: c.focus}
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
