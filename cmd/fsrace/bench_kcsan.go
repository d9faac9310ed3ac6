package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/spf13/cobra"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/storage"
)

// contestJSON is a contract: add keys, and never change one.
type contestJSON struct {
	FS        string            `json:"fs"`
	Seed      uint64            `json:"seed"`
	Settings  string            `json:"kcsan_settings"`
	Ours      scoreJSON         `json:"fsrace"`
	Theirs    scoreJSON         `json:"kcsan"`
	Shown     int               `json:"shown_pairs"`
	Missed    []string          `json:"missed"`
	CaughtUp  float64           `json:"caught_up_seconds"`
	Reasons   map[string]string `json:"reasons"`
	TheirsAll int               `json:"kcsan_pairs_in_all"`
	Known     []knownJSON       `json:"known"`
}

type scoreJSON struct {
	Runs    int       `json:"runs"`
	Pairs   int       `json:"pairs"`
	Fields  int       `json:"fields"`
	Seconds []float64 `json:"seconds"`
}

func seconds(d time.Duration) float64 { return d.Round(100 * time.Millisecond).Seconds() }

func scoreOf(runs int, s actors.Score) scoreJSON {
	row := scoreJSON{Runs: runs, Pairs: len(s.Pairs), Fields: s.Fields, Seconds: []float64{}}
	for _, after := range s.Pairs {
		row.Seconds = append(row.Seconds, seconds(after))
	}
	return row
}

// A contest is fsrace against stock KCSAN.
type contest struct {
	*app
	flags               *campaignFlags
	tuning, rivalFor    time.Duration
	reports, keep, plot string
	known               []knownRace
	rival               actors.Rival
}

func (a *app) benchKCSANCommand() *cobra.Command {
	c, seeds := contest{app: a}, countFlag{3, 100}
	var known string
	command := &cobra.Command{
		Use:   "kcsan",
		Short: "Compare fsrace with stock KCSAN, on equal cores and for equal times",
		Long: "Build the same tree with KCSAN in it, try that under several settings, and then run the best of them\n" +
			"and a campaign for each seed, one after another. By default that takes 65 minutes and a kernel build.",
		Args: cobra.NoArgs,
	}
	c.flags = addCampaignFlags(command, "ext4", 10*time.Minute)
	eachSeed, flags := seedsFlag(command, c.flags, &seeds), command.Flags()
	flags.DurationVar(&c.tuning, "tune", 30*time.Second, "how long to try each of KCSAN's settings; with 0 it takes the one that mostly wins")
	flags.DurationVar(&c.rivalFor, "kcsan-for", 0, "let KCSAN go on for this long, and see when fsrace had nine in ten of all that it found")
	flags.StringVar(&c.reports, "reports", "", "write each of KCSAN's reports to a file in this `folder`")
	flags.StringVar(&c.keep, "keep", "", "keep KCSAN's results in this `folder`, and do not run it for those that are there")
	flags.StringVar(&known, "known", "", "say when each side found each of the races in this `file`")
	flags.StringVar(&c.plot, "plot", "", "draw both sides' pairs over time in this SVG `file`")
	command.RunE = func(command *cobra.Command, _ []string) (err error) {
		c.rivalFor = max(c.rivalFor, c.flags.duration)
		if c.known, err = readKnownRaces(known); err != nil {
			return err
		}
		if err := c.makeFolders(); err != nil {
			return err
		}
		return c.hold(command.Context(), eachSeed)
	}
	return command
}

// makeFolders comes first, so that an hour's results have a place to go.
func (c *contest) makeFolders() error {
	for _, dir := range []string{c.reports, c.keep, filepath.Dir(c.plot)} {
		if err := os.MkdirAll(filepath.Clean(dir), 0o755); err != nil {
			return badInput{fmt.Errorf("%w: give --reports, --keep and --plot places that you can write to", err)}
		}
	}
	return nil
}

func (c *contest) hold(ctx context.Context, eachSeed func(func() error) error) error {
	var rows []contestJSON
	err := eachSeed(func() error {
		return c.inScratchFolder(ctx, c.flags, func(a *app, store *storage.Store, p *plan) error {
			row, err := c.round(ctx, a, store, p)
			if err == nil {
				rows = append(rows, row)
			}
			return err
		})
	})
	if c.progress.clear(); len(rows) == 0 {
		return err
	}
	if err = errors.Join(err, printContest(rows, c.flags.asJSON)); c.plot != "" {
		err = errors.Join(err, os.WriteFile(c.plot, plotContest(rows, c.flags.duration), 0o644))
	}
	return err
}

func (c *contest) round(ctx context.Context, a *app, store *storage.Store, p *plan) (row contestJSON, err error) {
	theirs, err := c.rivalsResult(ctx, p)
	if err != nil {
		return row, err
	}
	status, err := a.takeTurn(ctx, store, p, 0, p.duration)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return row, err
	}
	all, err := theirs.Against(ctx, store, p.campaigns[0], p.sites)
	s := all
	if err == nil && c.rivalFor > p.duration {
		s, err = theirs.Within(p.duration).Against(ctx, store, p.campaigns[0], p.sites)
	}
	return contestJSON{
		FS: p.targets[0].Name, Seed: p.seed, Settings: theirs.Settings, Ours: scoreOf(status.Runs, s.Ours), Theirs: scoreOf(theirs.Runs, s.Theirs),
		Shown: s.Shown, Missed: append([]string{}, s.Missed...), CaughtUp: all.CaughtUp.Round(time.Second).Seconds(),
		Reasons: all.Reasons, TheirsAll: len(theirs.Races), Known: timeKnownRaces(c.known, p.targets[0].Name, all),
	}, err
}

func secondsOrNever(seconds float64) string {
	if seconds < 0 {
		return "never"
	}
	return fmt.Sprint(seconds, " s")
}

func printContest(rows []contestJSON, asJSON bool) error {
	err := printRows(rows, asJSON, "SEED\tPAIRS\tKCSAN'S\tSHOWN PAIRS\tFIELDS\tKCSAN'S\tMISSED\t90% OF KCSAN'S AFTER", func(r contestJSON) string {
		return fmt.Sprintf("%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s",
			r.Seed, r.Ours.Pairs, r.Theirs.Pairs, r.Shown, r.Ours.Fields, r.Theirs.Fields, len(r.Missed), secondsOrNever(r.CaughtUp))
	})
	for i := 0; !asJSON && i < len(rows); i++ {
		for _, title := range rows[i].Missed {
			fmt.Printf("missed with seed %d: %s: %s\n", rows[i].Seed, title, rows[i].Reasons[title])
		}
		for _, k := range rows[i].Known {
			fmt.Printf("%s with seed %d: fsrace %s, KCSAN %s\n", k.Name, rows[i].Seed, secondsOrNever(k.Ours), secondsOrNever(k.Theirs))
		}
	}
	return err
}
