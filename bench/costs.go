package bench

import (
	"context"
	"errors"
	"math/rand/v2"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/storage"
)

// A Cost is one figure of one seed. The names of the measures are a contract too.
type Cost struct {
	FS      string  `json:"fs"`
	Seed    uint64  `json:"seed"`
	Measure string  `json:"measure"`
	Value   float64 `json:"value"`
	Unit    string  `json:"unit"`
}

// Costs runs a campaign and counts the processor time of each process. Then it takes some programs
// of a usual length, and a tenth as many long ones, through the steps of a run, one step at a time.
func (b Bench) Costs(ctx context.Context, programs int) (rows []Cost, err error) {
	err = b.eachSeed(func(o jobs.Options) error {
		began := time.Now()
		return b.inScratchFolder(ctx, o, func(plan *jobs.Plan, store *storage.Store) error {
			c := costing{plan: plan, store: store}
			defer func() { rows = append(rows, c.rows...) }()
			if err := c.campaign(ctx, began); err != nil {
				return err
			}
			return c.steps(ctx, programs, b.Env.Progress)
		})
	})
	return rows, err
}

// A costing measures one seed.
type costing struct {
	plan  *jobs.Plan
	store *storage.Store
	rows  []Cost
}

func (c *costing) note(measure string, value float64, unit string) {
	c.rows = append(c.rows, Cost{c.plan.Targets[0].Name, c.plan.Seed, measure, value, unit})
}

func (c *costing) noteEach(measure string, total time.Duration, runs int) {
	c.note(measure, total.Seconds()*1000/float64(runs), "ms")
}

func processorTime(who int) time.Duration {
	var usage unix.Rusage
	_ = unix.Getrusage(who, &usage) // fails only for an unknown who
	return time.Duration(usage.Utime.Nano() + usage.Stime.Nano())
}

// times takes the children for QEMU: they count once they have ended, and the servers have not.
func (c *costing) times() (own, qemu, servers time.Duration) {
	return processorTime(unix.RUSAGE_SELF), processorTime(unix.RUSAGE_CHILDREN), c.store.ServerTime()
}

func (c *costing) campaign(ctx context.Context, began time.Time) error {
	ownBefore, qemuBefore, serversBefore := c.times()
	status, err := c.plan.Run(ctx, c.store)
	own, qemu, servers := c.times()
	own, qemu, servers = own-ownBefore, qemu-qemuBefore, servers-serversBefore
	if err = errors.Join(err, ctx.Err()); err != nil {
		return err
	}
	if status.Runs == 0 {
		return jobs.BadInputf("the campaign finished no run: give it a longer --for")
	}
	t, err := timelineOf(ctx, c.store.Bus, c.plan.Campaigns[0])
	if err != nil {
		return err
	}
	if first, found := t.firstShown(); found {
		c.note("first race", first.Sub(began).Seconds(), "s")
	}
	c.note("runs", status.Rate(), "a second")
	c.noteEach("processor, QEMU", qemu, status.Runs)
	c.noteEach("processor, fsrace", own, status.Runs)
	c.noteEach("processor, servers", servers, status.Runs)
	c.note("host against guest", (own+servers).Seconds()/qemu.Seconds(), "times")
	size, err := c.store.DB.BytesPerRecord(ctx)
	c.note("stored", size, "bytes a record")
	return err
}

func (c *costing) steps(ctx context.Context, programs int, progress jobs.Progress) error {
	const usualCalls, longCalls = 30, 660 // for ten times the records, since mounting is half of a usual run
	target := c.plan.Targets[0]
	machine, err := c.plan.Machine(ctx, target)
	if err != nil {
		return err
	}
	vm, err := machine.Start(ctx)
	if err != nil {
		return err
	}
	defer vm.Close()
	watch := stopwatch{
		vm: vm, store: c.store, kernel: index.NewKernel(target.Name, c.plan.Sites),
		target: target.Programs(c.plan.Calls...),
		random: rand.New(rand.NewPCG(c.plan.Seed, 0)), progress: progress,
	}
	usual, err := watch.time(ctx, programs, usualCalls)
	if err != nil {
		return err
	}
	c.noteSteps("", usual)
	long, err := watch.time(ctx, (programs+9)/10, longCalls)
	c.noteSteps("long ", long)
	return err
}

func (c *costing) noteSteps(prefix string, t totals) {
	c.note(prefix+"trace", float64(t.records)/float64(t.runs), "records")
	c.noteEach(prefix+"reset", t.reset, t.runs)
	c.noteEach(prefix+"guest", t.guest, t.runs)
	c.noteEach(prefix+"transfer", t.transfer, t.runs)
	c.noteEach(prefix+"coverage", t.coverage, t.runs)
	c.noteEach(prefix+"check", t.check, t.runs)
	c.noteEach(prefix+"census", t.siteStats, t.runs)
	c.noteEach(prefix+"store", t.store, t.runs)
	c.note(prefix+"traced against untraced", t.guest.Seconds()/t.untraced.Seconds(), "times")
	c.note(prefix+"reset against guest", t.reset.Seconds()/t.guest.Seconds(), "times")
	rate := float64(t.records) / (t.coverage + t.check).Seconds()
	c.note(prefix+"coverage and check", rate/1e6, "million records a second")
	c.note(prefix+"memory of those", float64(t.checkBytes)/float64(t.records), "bytes a record")
}

// CostTable gives the mean over the seeds, and their range.
func CostTable(rows []Cost) []string {
	var firsts []Cost
	values := map[string][]float64{}
	for _, row := range rows {
		if values[row.Measure] == nil {
			firsts = append(firsts, row)
		}
		values[row.Measure] = append(values[row.Measure], row.Value)
	}
	lines := []string{"MEASURE\tMEAN (RANGE)\tUNIT"}
	for _, row := range firsts {
		lines = append(lines, row.Measure+"\t"+spread(values[row.Measure])+"\t"+row.Unit)
	}
	return lines
}
