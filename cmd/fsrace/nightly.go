package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// A nightly is a campaign whose races and crashes are held against a baseline.
type nightly struct {
	file, junit string
	failOnNew   bool

	baseline actors.Baseline
	changed  []string
}

func (n *nightly) addFlags(command *cobra.Command) {
	flags := command.Flags()
	flags.StringVar(&n.file, "baseline", "",
		"list only the races and crashes that this `file` lacks, and steer toward the code that has changed")
	flags.BoolVar(&n.failOnNew, "fail-on-new", false,
		"exit with status 1 for a new crash, or for a race on a new field, with a new writer or for a dropped lock")
	flags.StringVar(&n.junit, "junit", "", junitUsage)
}

func (n *nightly) wanted() bool { return n.file != "" || n.junit != "" || n.failOnNew }

func readBaseline(name string, into *actors.Baseline) error {
	if name == "" {
		return nil
	}
	file, err := os.Open(name)
	if err != nil {
		return badInput{fmt.Errorf("%w: give --baseline a file that `fsrace export --format baseline` wrote", err)}
	}
	defer file.Close()
	if err := into.Read(name, file); err != nil {
		return badInput{err}
	}
	return nil
}

// otherFolders returns those of the file systems that none of some campaigns is on.
func (a *app) otherFolders(campaigns []*messages.Campaign) (folders []string, err error) {
	catalog, err := a.catalog()
	if err != nil {
		return nil, err
	}
	for _, name := range catalog.Names() {
		if fs, err := catalog.Find(name, vmhost.DefaultProfile); err == nil && !slices.ContainsFunc(campaigns, func(c *messages.Campaign) bool { return c.Fs == name }) {
			folders = append(folders, fs.Folders...)
		}
	}
	return folders, nil
}

func (a *app) nightly(ctx context.Context, f *campaignFlags, n *nightly) error {
	suppressions, err := a.readSuppressions()
	if err = errors.Join(err, readBaseline(n.file, &n.baseline), checkJUnit(n.junit)); err != nil {
		return err
	}
	p, err := a.prepare(ctx, f, nil)
	if err != nil {
		return err
	}
	others, err := a.otherFolders(p.campaigns)
	if err != nil {
		return err
	}
	if n.changed = n.baseline.Changed(p.sites, others); n.baseline.HasCode() {
		a.progress.note(strings.TrimSuffix(fmt.Sprintf("%s changed since the baseline: %.300s", plural(len(n.changed), "function"), strings.Join(n.changed, ", ")), ": "))
		if p.focus == nil && len(n.changed) > 0 {
			p.focus = analysis.Leaning(p.sites, n.changed)
		}
	}
	p.print = func(shown actors.Findings) error { return a.holdAgainst(n, shown, p) }
	return a.withStore(ctx, true, func(store *storage.Store) error { return a.conduct(ctx, store, p, suppressions) })
}

func (a *app) holdAgainst(n *nightly, shown actors.Findings, p *plan) error {
	report := &blameReport{}
	for _, race := range shown.Races {
		report.addRace(race, n.baseline.Blame(race.Race, n.changed), "")
	}
	for _, crash := range shown.Crashes {
		report.addCrash(crash, n.baseline.BlameCrash(crash.Campaign, crash.Title, p.sites, n.changed))
	}
	if n.failOnNew && report.fails() {
		a.verdict = exitRace
	}
	return a.printBlames(report, n.junit, p.asJSON, fmt.Sprintf("%d of %s and %d of %s new to the baseline",
		len(report.added.Races), plural(len(shown.Races), "race"),
		len(report.added.Crashes), plural(len(shown.Crashes), "crash")))
}

// exportBaseline takes the campaigns of the newest kernel. What an older baseline knows stays, verdicts and all.
func (a *app) exportBaseline(ctx context.Context, older, fs string) error {
	var baseline actors.Baseline
	suppressions, err := a.readSuppressions()
	if err = errors.Join(err, readBaseline(older, &baseline)); err != nil {
		return err
	}
	return a.withStore(ctx, false, func(store *storage.Store) error {
		campaigns, err := campaignsOn(ctx, store, fs)
		if err != nil {
			return err
		} else if len(campaigns) == 0 {
			return badInput{errors.New("the work folder has no such campaign: run `fsrace fuzz` first")}
		}
		newest := campaigns[len(campaigns)-1]
		campaigns = slices.DeleteFunc(campaigns, func(c *messages.Campaign) bool { return c.Kernel != newest.Kernel })
		sites, sitesErr := a.sitesOf(ctx, store, newest)
		others, othersErr := a.otherFolders(campaigns)
		findings, err := actors.ReadFindings(ctx, store, suppressions, campaigns...)
		if err = errors.Join(err, sitesErr, othersErr); err != nil {
			return err
		}
		if err := findings.AddTo(ctx, &baseline, sites); err != nil {
			return err
		}
		baseline.SetCode(sites, others)
		baseline.SetBuild(newest.Kernel)
		return baseline.Write(os.Stdout)
	})
}
