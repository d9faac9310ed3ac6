package bench

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/dustin/go-humanize/english"
	"github.com/google/renameio/v2"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/vmhost"
)

// kcsanResult runs KCSAN, unless what it found under the same terms has been kept.
func (c *contest) kcsanResult(ctx context.Context, plan *jobs.Plan) (kcsanResult, error) {
	kept := filepath.Join(c.Keep, fmt.Sprintf("%s-%s-%s-%dvm-seed%d.json",
		plan.Targets[0].Name, plan.Guest.Release, c.KCSANFor, plan.VMs, plan.Seed))
	if _, err := os.Stat(kept); c.Keep != "" && !errors.Is(err, fs.ErrNotExist) {
		return c.load(kept)
	}
	if c.kcsan == nil {
		if err := c.tune(ctx, plan); err != nil {
			return kcsanResult{}, err
		}
	}
	result, err := c.runKCSAN(ctx, plan.Seed, c.KCSANFor)
	if err != nil || c.Keep == "" {
		return result, err
	}
	text, err := result.save()
	return result, errors.Join(err, renameio.WriteFile(kept, text, 0o644))
}

func (c *contest) load(name string) (result kcsanResult, err error) {
	text, err := os.ReadFile(name)
	if err == nil {
		result, err = loadKCSANResult(text)
	}
	if err != nil {
		return result, jobs.BadInputf("%s is damaged (%w): delete it, and KCSAN runs again", name, err)
	}
	c.Env.Progress.Note("KCSAN's result is that in " + name)
	return result, nil
}

// tune builds KCSAN, and gives it the settings under which it finds the most.
func (c *contest) tune(ctx context.Context, plan *jobs.Plan) (err error) {
	target, kernel := plan.Targets[0], plan.Kernel
	kernel.Stock = vmhost.StockKCSAN
	c.kcsan = &stockKCSAN{policy: plan.Policy(target), vms: plan.VMs}
	if c.kcsan.guest, err = c.Env.Build(ctx, kernel, target.FileSystem); err != nil {
		return err
	}
	if c.kcsan.machine, err = plan.Machine(ctx, target); err != nil {
		return err
	}
	candidates := vmhost.KCSANSettings()
	best, most := candidates[0], -1
	if c.Tune == 0 {
		candidates = nil
	}
	for _, settings := range candidates {
		c.kcsan.settings = settings
		result, err := c.runKCSAN(ctx, 0, c.Tune)
		if err != nil {
			return err
		}
		if len(result.races) > most {
			best, most = settings, len(result.races)
		}
	}
	c.kcsan.settings = best
	return nil
}

func (c *contest) runKCSAN(ctx context.Context, seed uint64, length time.Duration) (kcsanResult, error) {
	line := func(r kcsanResult) string {
		return fmt.Sprintf("KCSAN with %s: %s in %s",
			c.kcsan.settings, english.Plural(len(r.races), "pair", ""), english.Plural(r.runs, "run", ""))
	}
	result, err := c.kcsan.run(ctx, seed, length, func(r kcsanResult) { c.Env.Progress.Update(line(r)) })
	c.Env.Progress.Note(line(result) + " of " + length.String())
	if err != nil || c.Reports == "" {
		return result, err
	}
	for _, race := range result.races {
		name := filepath.Join(c.Reports, c.Options.FS+"-"+strings.Join(race.Functions, "-")+".txt")
		if err := os.WriteFile(name, []byte(race.printed), 0o644); err != nil {
			return result, err
		}
	}
	return result, nil
}
