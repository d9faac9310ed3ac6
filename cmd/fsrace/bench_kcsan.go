package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

// contestJSON is a contract: add keys, and never change one.
type contestJSON struct {
	FS       string    `json:"fs"`
	Seed     uint64    `json:"seed"`
	Settings string    `json:"kcsan_settings"`
	Ours     scoreJSON `json:"fsrace"`
	Theirs   scoreJSON `json:"kcsan"`
	Shown    int       `json:"shown_pairs"`
	Missed   []string  `json:"missed"`
	CaughtUp float64   `json:"caught_up_seconds"`
}

type scoreJSON struct {
	Runs    int       `json:"runs"`
	Pairs   int       `json:"pairs"`
	Fields  int       `json:"fields"`
	Seconds []float64 `json:"seconds"`
}

func scoreOf(runs int, s actors.Score) scoreJSON {
	row := scoreJSON{Runs: runs, Pairs: len(s.Pairs), Fields: s.Fields, Seconds: []float64{}}
	for _, after := range s.Pairs {
		row.Seconds = append(row.Seconds, after.Round(100*time.Millisecond).Seconds())
	}
	return row
}

// A contest is fsrace against stock KCSAN.
type contest struct {
	*app
	flags   *campaignFlags
	seeds   countFlag
	tuning  time.Duration
	reports string
	rival   actors.Rival
}

func (a *app) benchKCSANCommand() *cobra.Command {
	c := contest{app: a, seeds: countFlag{3, 100}}
	command := &cobra.Command{
		Use:   "kcsan",
		Short: "Compare fsrace with stock KCSAN, on equal cores and for equal times",
		Long: "Build the same tree with KCSAN in it, try that under several settings, and then run the best of them\n" +
			"and a campaign for each seed, one after another. By default that takes 65 minutes and a kernel build.",
		Args: cobra.NoArgs,
	}
	c.flags = addCampaignFlags(command, "ext4", 10*time.Minute)
	flags := command.Flags()
	flags.Var(&c.seeds, "seeds", "how many seeds to try, from --seed on (default there: 1)")
	flags.DurationVar(&c.tuning, "tune", 30*time.Second, "how long to try each of KCSAN's settings; with 0 it takes the one that mostly wins")
	flags.StringVar(&c.reports, "reports", "", "write each of KCSAN's reports to a file in this `folder`")
	command.RunE = func(command *cobra.Command, _ []string) error {
		if !flags.Changed("seed") {
			c.flags.seed = 1
		}
		return c.hold(command.Context())
	}
	return command
}

func (c *contest) hold(ctx context.Context) (err error) {
	if c.reports != "" {
		if err := os.MkdirAll(c.reports, 0o755); err != nil {
			return badInput{fmt.Errorf("%w: give --reports a folder that you can write to", err)}
		}
	}
	var rows []contestJSON
	for last := c.flags.seed + uint64(c.seeds.n); err == nil && c.flags.seed < last; c.flags.seed++ {
		err = c.inScratchFolder(ctx, c.flags, func(a *app, store *storage.Store, p *plan) error {
			row, err := c.round(ctx, a, store, p)
			rows = append(rows, row)
			return err
		})
	}
	if c.progress.clear(); err != nil {
		return err
	}
	return printContest(rows, c.flags.asJSON)
}

func (c *contest) round(ctx context.Context, a *app, store *storage.Store, p *plan) (row contestJSON, err error) {
	if c.rival.Stock == nil {
		if err := c.prepareRival(ctx, p); err != nil {
			return row, err
		}
	}
	c.rival.Seed, c.rival.For = c.flags.seed, c.flags.duration
	theirs, err := c.runRival(ctx)
	if err != nil {
		return row, err
	}
	status, err := a.takeTurn(ctx, store, p, 0, c.flags.duration)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return row, err
	}
	s, err := theirs.Against(ctx, store, p.campaigns[0], p.sites)
	return contestJSON{
		FS: p.targets[0].Name, Seed: c.flags.seed, Settings: c.rival.Settings.String(), Ours: scoreOf(status.Runs, s.Ours), Theirs: scoreOf(theirs.Runs, s.Theirs),
		Shown: s.Shown, Missed: append([]string{}, s.Missed...), CaughtUp: s.CaughtUp.Round(time.Second).Seconds(),
	}, err
}

// prepareRival gives KCSAN the settings under which it finds the most.
func (c *contest) prepareRival(ctx context.Context, p *plan) (err error) {
	options := c.withFileSystem(c.flags.build, p.targets[0].FileSystem)
	options.Stock = true
	c.rival = actors.Rival{Policy: p.policy(p.targets[0]), VMs: c.flags.vms.n, For: c.tuning}
	if c.rival.Stock, err = c.build(ctx, c.flags.kernel, options); err != nil {
		return err
	}
	if c.rival.Machine, err = p.machine(ctx, &p.targets[0]); err != nil {
		return err
	}
	candidates := vmhost.KCSANSettings()
	best, most := candidates[0], -1
	for i := 0; c.tuning > 0 && i < len(candidates); i++ {
		c.rival.Settings = candidates[i]
		result, err := c.runRival(ctx)
		if err != nil {
			return err
		} else if len(result.Races) > most {
			best, most = candidates[i], len(result.Races)
		}
	}
	c.rival.Settings = best
	return nil
}

func (c *contest) runRival(ctx context.Context) (actors.RivalResult, error) {
	line := func(runs, races int) string {
		return fmt.Sprintf("KCSAN with %s: %s in %s", c.rival.Settings, plural(races, "pair"), plural(runs, "run"))
	}
	result, err := c.rival.Run(ctx, func(runs, races int) { c.progress.update(line(runs, races)) })
	c.progress.note(line(result.Runs, len(result.Races)) + " of " + c.rival.For.String())
	for i := 0; c.reports != "" && err == nil && i < len(result.Races); i++ {
		race := result.Races[i]
		err = os.WriteFile(filepath.Join(c.reports, c.flags.fs+"-"+strings.Join(race.Functions, "-")+".txt"), []byte(race.Printed), 0o644)
	}
	return result, err
}

func printContest(rows []contestJSON, asJSON bool) error {
	err := printRows(rows, asJSON, "SEED\tPAIRS\tKCSAN'S\tSHOWN PAIRS\tFIELDS\tKCSAN'S\tMISSED\t90% OF KCSAN'S AFTER", func(r contestJSON) string {
		caughtUp := "never"
		if r.CaughtUp >= 0 {
			caughtUp = fmt.Sprint(r.CaughtUp, " s")
		}
		return fmt.Sprintf("%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s", r.Seed, r.Ours.Pairs, r.Theirs.Pairs, r.Shown, r.Ours.Fields, r.Theirs.Fields, len(r.Missed), caughtUp)
	})
	for i := 0; !asJSON && i < len(rows); i++ {
		for _, title := range rows[i].Missed {
			fmt.Printf("missed with seed %d: %s\n", rows[i].Seed, title)
		}
	}
	return err
}
