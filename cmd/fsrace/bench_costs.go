package main

import (
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"os"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/storage"
)

// costJSON is a contract: add keys and measures, and never change one.
type costJSON struct {
	FS      string  `json:"fs"`
	Seed    uint64  `json:"seed"`
	Measure string  `json:"measure"`
	Value   float64 `json:"value"`
	Unit    string  `json:"unit"`
}

// A costing measures one seed.
type costing struct {
	*app
	store    *storage.Store
	plan     *plan
	began    time.Time
	programs int
	rows     []costJSON
}

func (a *app) benchCostsCommand() *cobra.Command {
	seeds, programs := countFlag{3, 100}, countFlag{20, 10_000}
	command := &cobra.Command{
		Use:   "costs",
		Short: "Show where a run's time goes, and what storing it takes",
		Long: "For each seed, run a campaign in a new work folder and count the processor time of each process. Then take\n" +
			"programs of 30 calls, and a tenth as many of up to 660, through the steps of a run, one step at a time.",
		Args: cobra.NoArgs,
	}
	f := addCampaignFlags(command, "ext4", time.Minute)
	command.Flags().Var(&programs, "programs", "how many programs to time")
	eachSeed := seedsFlag(command, f, &seeds)
	command.RunE = func(command *cobra.Command, _ []string) error {
		var rows []costJSON
		err := eachSeed(func() error {
			c := costing{began: time.Now(), programs: programs.n}
			return a.inScratchFolder(command.Context(), f, func(scratch *app, store *storage.Store, p *plan) error {
				c.app, c.store, c.plan = scratch, store, p
				err := c.campaign(command.Context())
				if err == nil {
					err = c.steps(command.Context())
				}
				rows = append(rows, c.rows...)
				return err
			})
		})
		if a.progress.clear(); err != nil {
			return err
		}
		return printCosts(rows, f.asJSON)
	}
	return command
}

func (c *costing) note(measure string, value float64, unit string) {
	c.rows = append(c.rows, costJSON{c.plan.targets[0].Name, c.plan.seed, measure, value, unit})
}

func (c *costing) noteEach(measure string, total time.Duration, runs int) {
	c.note(measure, total.Seconds()*1000/float64(runs), "ms")
}

func processorTime(who int) time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(who, &usage) // fails only for an unknown who
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// campaign takes the children for QEMU: they count once they have ended, and the servers have not.
func (c *costing) campaign(ctx context.Context) error {
	own, qemu, servers := processorTime(unix.RUSAGE_SELF), processorTime(unix.RUSAGE_CHILDREN), c.store.ServerTime()
	status, err := c.takeTurn(ctx, c.store, c.plan, 0, c.plan.duration)
	own, qemu, servers = processorTime(unix.RUSAGE_SELF)-own, processorTime(unix.RUSAGE_CHILDREN)-qemu, c.store.ServerTime()-servers
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	first, err := actors.FirstShown(ctx, c.store, c.plan.campaigns[0])
	switch {
	case err != nil:
		return err
	case status.Runs == 0:
		return badInput{errors.New("the campaign finished no run: give it a longer --for")}
	case !first.IsZero():
		c.note("first race", first.Sub(c.began).Seconds(), "s")
	}
	c.note("runs", float64(status.Runs)/status.Elapsed.Seconds(), "a second")
	c.noteEach("processor, QEMU", qemu, status.Runs)
	c.noteEach("processor, fsrace", own, status.Runs)
	c.noteEach("processor, servers", servers, status.Runs)
	c.note("host against guest", (own+servers).Seconds()/qemu.Seconds(), "times")
	size, err := c.store.BytesPerRecord(ctx)
	c.note("stored", size, "bytes a record")
	return err
}

func (c *costing) steps(ctx context.Context) error {
	const usualCalls, longCalls = 30, 660 // for ten times the records, since mounting is half of a usual run
	target := &c.plan.targets[0]
	machine, err := c.plan.machine(ctx, target)
	if err != nil {
		return err
	}
	vm, err := machine.Start(ctx)
	if err != nil {
		return err
	}
	defer vm.Close()
	watch := actors.Stopwatch{
		VM: vm, Store: c.store, Checker: analysis.NewChecker(target.Name, c.plan.sites), Target: target.Programs(c.plan.calls...),
		Random: rand.New(rand.NewPCG(c.plan.seed, 0)), Progress: c.progress.update,
	}
	usual, err := watch.Time(ctx, c.programs, usualCalls)
	if err != nil {
		return err
	}
	c.noteSteps("", usual)
	long, err := watch.Time(ctx, (c.programs+9)/10, longCalls)
	c.noteSteps("long ", long)
	return err
}

func (c *costing) noteSteps(prefix string, s actors.Costs) {
	c.note(prefix+"trace", float64(s.Records)/float64(s.Runs), "records")
	for _, step := range []struct {
		name string
		took time.Duration
	}{{"reset", s.Reset}, {"guest", s.Guest}, {"transfer", s.Transfer}, {"coverage", s.Coverage}, {"check", s.Check}, {"census", s.Census}, {"store", s.Store}} {
		c.noteEach(prefix+step.name, step.took, s.Runs)
	}
	c.note(prefix+"traced against untraced", s.Guest.Seconds()/s.Untraced.Seconds(), "times")
	c.note(prefix+"reset against guest", s.Reset.Seconds()/s.Guest.Seconds(), "times")
	c.note(prefix+"coverage and check", float64(s.Records)/(s.Coverage+s.Check).Seconds()/1e6, "million records a second")
	c.note(prefix+"memory of those", float64(s.CheckBytes)/float64(s.Records), "bytes a record")
}

func printCosts(rows []costJSON, asJSON bool) error {
	if asJSON {
		return printJSON(os.Stdout, rows)
	}
	var first []costJSON
	values := map[string][]float64{}
	for _, row := range rows {
		if values[row.Measure] == nil {
			first = append(first, row)
		}
		values[row.Measure] = append(values[row.Measure], row.Value)
	}
	return printRows(first, false, "MEASURE\tMEAN (RANGE)\tUNIT", func(r costJSON) string {
		return fmt.Sprintf("%s\t%s\t%s", r.Measure, spread(values[r.Measure]), r.Unit)
	})
}
