package bench

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"time"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/plot"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/storage"
)

// ContestOptions say how KCSAN runs, and where its results go.
type ContestOptions struct {
	Tune     time.Duration // how long to try each of its settings; with 0 it takes the one that mostly wins
	KCSANFor time.Duration // if longer than the campaigns, it goes on for this long
	Reports  string        // a folder for each of its reports
	Keep     string        // a folder for its results, which are then not made again
	Known    string        // a file of known races
	Plot     string        // an SVG file to draw
}

// A Round is fsrace against stock KCSAN under one seed.
type Round struct {
	FS        string            `json:"fs"`
	Seed      uint64            `json:"seed"`
	Settings  string            `json:"kcsan_settings"`
	Ours      Score             `json:"fsrace"`
	Theirs    Score             `json:"kcsan"`
	Shown     int               `json:"shown_pairs"`
	Missed    []string          `json:"missed"`
	CaughtUp  float64           `json:"caught_up_seconds"`
	Reasons   map[string]string `json:"reasons"`
	TheirsAll int               `json:"kcsan_pairs_in_all"`
	Matches   []Match           `json:"matches"`
	Known     []KnownTime       `json:"known"`
}

type contest struct {
	Bench
	ContestOptions
	known []knownRace
	kcsan *stockKCSAN // nil until it is needed
}

// Contest runs stock KCSAN and a campaign for each seed. After an error it returns the rounds that it has.
func (b Bench) Contest(ctx context.Context, o ContestOptions) (rounds []Round, err error) {
	c := &contest{Bench: b, ContestOptions: o}
	c.KCSANFor = max(o.KCSANFor, b.Options.For)
	if err := c.prepare(); err != nil {
		return nil, err
	}
	err = b.eachSeed(func(o jobs.Options) error {
		o.Without = []evolve.Feature{evolve.Intrusion} // KCSAN finds only data races
		return b.inScratchFolder(ctx, o, func(plan *jobs.Plan, store *storage.Store) error {
			round, err := c.round(ctx, plan, store)
			if err == nil {
				rounds = append(rounds, round)
			}
			return err
		})
	})
	if len(rounds) > 0 && o.Plot != "" {
		err = errors.Join(err, c.draw(rounds))
	}
	return rounds, err
}

// prepare makes the folders first, so that an hour's results have a place to go.
func (c *contest) prepare() (err error) {
	if c.Known != "" {
		if c.known, err = jobs.ReadFile(c.Known, knownAdvice, readKnownRaces); err != nil {
			return err
		}
	}
	for _, dir := range []string{c.Reports, c.Keep, filepath.Dir(c.Plot)} {
		if err := os.MkdirAll(filepath.Clean(dir), 0o755); err != nil {
			return jobs.BadInputf("%w: give --reports, --keep and --plot places that you can write to", err)
		}
	}
	return nil
}

func (c *contest) round(ctx context.Context, plan *jobs.Plan, store *storage.Store) (Round, error) {
	theirs, err := c.kcsanResult(ctx, plan)
	if err != nil {
		return Round{}, err
	}
	status, err := plan.Run(ctx, store)
	if err = errors.Join(err, ctx.Err()); err != nil {
		return Round{}, err
	}
	campaign := plan.Campaigns[0]
	ours, oursErr := timelineOf(ctx, store.Bus, campaign)
	reached, reachedErr := store.DB.AccessSites(ctx, campaign.Id)
	j := judge{ours, plan.Sites, campaign.KernelRelease, reached}
	all := j.compare(theirs)
	inEqualTime := all
	if c.KCSANFor > plan.For {
		inEqualTime = j.compare(theirs.within(plan.For))
	}
	r := Round{
		FS: campaign.Fs, Seed: plan.Seed, Settings: theirs.settings,
		Theirs: inEqualTime.theirs, Missed: inEqualTime.missed,
		CaughtUp: all.caughtUp.Round(time.Second).Seconds(), Reasons: all.reasons, TheirsAll: len(theirs.races),
		Matches: all.matches, Known: []KnownTime{},
	}
	r.Ours, r.Shown = ours.score(status.Runs)
	for _, k := range c.known {
		if k.fs == campaign.Fs {
			r.Known = append(r.Known, k.time(ours, theirs))
		}
	}
	return r, errors.Join(oursErr, reachedErr)
}

// draw has a line for each seed.
func (c *contest) draw(rounds []Round) error {
	gains := func(s Score) (line []plot.Gain) {
		for _, at := range s.Seconds {
			line = append(line, plot.Gain{At: time.Duration(at * float64(time.Second)), Count: 1})
		}
		return line
	}
	ours, theirs := plot.Series{Name: "fsrace"}, plot.Series{Name: "KCSAN"}
	for _, round := range rounds {
		ours.Lines = append(ours.Lines, gains(round.Ours))
		theirs.Lines = append(theirs.Lines, gains(round.Theirs))
	}
	var svg bytes.Buffer
	err := plot.Plot{
		Title: rounds[0].FS + ": pairs of functions", Span: c.Options.For, Series: []plot.Series{ours, theirs},
		Label: func(at time.Duration) string { return fmt.Sprintf("%.3g min", at.Minutes()) },
	}.Write(&svg)
	return errors.Join(err, os.WriteFile(c.Plot, svg.Bytes(), 0o644))
}

// RoundTable ends with lines that have no cells: what was missed, and the known races.
func RoundTable(rounds []Round) []string {
	lines := []string{"SEED\tPAIRS\tKCSAN'S\tSHOWN PAIRS\tFIELDS\tKCSAN'S\tMISSED\t90% OF KCSAN'S AFTER" +
		"\tOF THOSE IN A MINUTE: SHOWN\tHIDDEN\tUNKNOWN"}
	for _, r := range rounds {
		lines = append(lines, fmt.Sprintf("%d\t%d\t%d\t%d\t%d\t%d\t%d\t%s\t%s\t%s\t%s", r.Seed, r.Ours.Pairs, r.Theirs.Pairs,
			r.Shown, r.Ours.Fields, r.Theirs.Fields, len(r.Missed), secondsOrNever(r.CaughtUp),
			inAMinute(r.Matches, matchShown), inAMinute(r.Matches, matchHidden), inAMinute(r.Matches, matchUnknown)))
	}
	for _, r := range rounds {
		for _, title := range r.Missed {
			lines = append(lines, fmt.Sprintf("missed with seed %d: %s: %s", r.Seed, title, r.Reasons[title]))
		}
		for _, k := range r.Known {
			lines = append(lines, fmt.Sprintf("%s with seed %d: fsrace %s, KCSAN %s",
				k.Name, r.Seed, secondsOrNever(k.Ours), secondsOrNever(k.Theirs)))
		}
	}
	return lines
}

func secondsOrNever(seconds float64) string {
	if seconds < 0 {
		return "never"
	}
	return fmt.Sprint(seconds, " s")
}
