// Package bench measures fsrace. Nothing in the product depends on it, but the command that runs it.
//
// Each benchmark returns rows, whose JSON keys are a contract: add keys, and never change
// one. A function beside it lays them out as the lines of a table, with tabs between the cells.
package bench

import (
	"context"
	"fmt"
	"os"
	"slices"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
)

// A Bench runs campaigns for some seeds, each in a work folder that is then deleted.
type Bench struct {
	Env     *jobs.Env
	Options jobs.Options // its seed is the first
	Seeds   int
}

// eachSeed hands over the options with each seed in turn.
func (b Bench) eachSeed(measure func(jobs.Options) error) error {
	for i := range b.Seeds {
		o := b.Options
		o.Seed += uint64(i)
		if err := measure(o); err != nil {
			return err
		}
	}
	return nil
}

// withPlan prepares a plan in a work folder that is then deleted.
func (b Bench) withPlan(ctx context.Context, o jobs.Options, use func(*jobs.Env, *jobs.Plan) error) (err error) {
	scratch := *b.Env
	scratch.NATS, scratch.ClickHouse = access.Service{}, access.Service{}
	if scratch.Workdir, err = os.MkdirTemp("", "fsrace-bench-"); err != nil {
		return err
	}
	defer os.RemoveAll(scratch.Workdir)
	plan, err := scratch.Prepare(ctx, o)
	if err != nil {
		return err
	}
	return use(&scratch, plan)
}

// inScratchFolder is withPlan, and opens that folder.
func (b Bench) inScratchFolder(ctx context.Context, o jobs.Options, use func(*jobs.Plan, *storage.Store) error) error {
	return b.withPlan(ctx, o, func(scratch *jobs.Env, plan *jobs.Plan) error {
		store, err := scratch.Open(ctx, jobs.Create)
		if err != nil {
			return err
		}
		defer store.Close()
		return use(plan, store)
	})
}

// spread gives the mean of some figures and their range, with three digits or as whole numbers.
func spread(values []float64) string {
	text := func(value float64) string {
		if value >= 100 {
			return fmt.Sprintf("%.0f", value)
		}
		return fmt.Sprintf("%.3g", value)
	}
	sum := 0.0
	for _, value := range values {
		sum += value
	}
	return fmt.Sprintf("%s (%s-%s)", text(sum/float64(len(values))), text(slices.Min(values)), text(slices.Max(values)))
}
