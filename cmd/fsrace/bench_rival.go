package main

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"

	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/vmhost"
)

// KCSAN's side of a contest.

// rivalsResult runs KCSAN, unless --keep has what it found under the same terms.
func (c *contest) rivalsResult(ctx context.Context, p *plan) (result actors.RivalResult, err error) {
	kept := filepath.Join(c.keep, fmt.Sprintf("%s-%s-%s-%dvm-seed%d.json", p.targets[0].Name, p.guest.Release, c.rivalFor, p.vms.n, p.seed))
	if text, err := os.ReadFile(kept); c.keep != "" && !errors.Is(err, fs.ErrNotExist) {
		if err == nil {
			result, err = actors.LoadRivalResult(text)
		}
		if err != nil {
			return result, badInput{fmt.Errorf("%s is damaged (%w): delete it, and KCSAN runs again", kept, err)}
		}
		c.progress.note("KCSAN's result is that in " + kept)
		return result, nil
	}
	if c.rival.Stock == nil {
		if err := c.prepareRival(ctx, p); err != nil {
			return result, err
		}
	}
	c.rival.Seed, c.rival.For = p.seed, c.rivalFor
	if result, err = c.runRival(ctx); err != nil || c.keep == "" {
		return result, err
	}
	text, err := result.Save()
	return result, errors.Join(err, renameio.WriteFile(kept, text, 0o644))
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
