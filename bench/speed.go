package bench

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"time"

	"golang.org/x/sync/errgroup"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/actors/jobs"
)

// A Pace is how one campaign went on one core.
type Pace struct {
	Runs   float64 `json:"runs_a_second"`
	Orders float64 `json:"forced_orders_a_second"` // distinct ones
	Bytes  float64 `json:"stored_bytes_a_second"`
}

// paceQuery asks only for what every release has.
const paceQuery = `WITH (SELECT dateDiff('millisecond', min(finished_at), max(finished_at)) / 1000 FROM runs) AS seconds
	SELECT (SELECT count() - 1 FROM runs) / seconds AS runs_a_second,
		(SELECT count() FROM coverage WHERE toString(kind) = 'order') / seconds AS forced_orders_a_second,
		(SELECT sum(bytes_on_disk) FROM system.parts WHERE active) / seconds AS stored_bytes_a_second`

// A Speed is that of this program and of another fsrace, at the same time.
type Speed struct {
	FS    string `json:"fs"`
	Seed  uint64 `json:"seed"`
	This  Pace   `json:"this"`
	Other Pace   `json:"other"`
}

// Speeds runs a campaign of each program for each seed, side by side on a core each. They change cores with each seed.
func (b Bench) Speeds(ctx context.Context, other string) (rows []Speed, err error) {
	this, err := os.Executable()
	if err != nil {
		return nil, err
	}
	if _, err := exec.LookPath(other); err != nil {
		return nil, jobs.BadInputf("give --against another fsrace that can be run: %v", err)
	}
	if b.Options.For <= 0 {
		return nil, jobs.BadInputf("give --for a length such as 2m")
	}
	cores := ownCores()
	if len(cores) < 2 {
		return nil, jobs.BadInputf("each side needs a core of its own, and this process may use only one")
	}
	for _, program := range []string{this, other} {
		b.Env.Progress.Update("building and booting: " + program)
		if _, err := (contender{program, cores}).pace(ctx, b.Options, "--runs", "5"); err != nil {
			return nil, err
		}
	}
	err = b.eachSeed(func(o jobs.Options) error {
		b.Env.Progress.Update(fmt.Sprintf("running: seed %d, for %v", o.Seed, o.For))
		row := Speed{FS: o.FS, Seed: o.Seed}
		sides, ctx := errgroup.WithContext(ctx)
		side := func(program string, core int, into *Pace) {
			sides.Go(func() (err error) {
				*into, err = contender{program, []int{core}}.pace(ctx, o, "--for", o.For.String())
				return err
			})
		}
		side(this, cores[o.Seed%2], &row.This)
		side(other, cores[1-o.Seed%2], &row.Other)
		err := sides.Wait()
		rows = append(rows, row)
		return err
	})
	return rows, err
}

func ownCores() (cores []int) {
	var allowed unix.CPUSet
	_ = unix.SchedGetaffinity(0, &allowed) // with none, the caller refuses
	for core := 0; len(cores) < allowed.Count(); core++ {
		if allowed.IsSet(core) {
			cores = append(cores, core)
		}
	}
	return cores
}

// A contender is an fsrace on some cores, with its VM and its servers.
type contender struct {
	program string
	cores   []int
}

// pace runs a campaign until a limit, in a work folder that is then deleted.
func (c contender) pace(ctx context.Context, o jobs.Options, limit ...string) (pace Pace, err error) {
	folder, err := os.MkdirTemp("", "fsrace-bench-")
	if err != nil {
		return pace, err
	}
	defer os.RemoveAll(folder)
	fuzz := append([]string{"fuzz", "--workdir", folder, "--fs", o.FS, "--vms", "1", "--seed", fmt.Sprint(o.Seed)}, limit...)
	if o.Kernel.Source != "" {
		fuzz = append(fuzz, "--kernel", o.Kernel.Source)
	}
	if _, err := c.run(ctx, fuzz...); err != nil {
		return pace, err
	}
	row, err := c.run(ctx, "sql", "--workdir", folder, "--format", "JSONEachRow", paceQuery)
	if err != nil {
		return pace, err
	}
	if err := json.Unmarshal(row, &pace); err != nil || pace.Runs == 0 {
		return pace, errors.Join(err, jobs.BadInputf("%s finished too few runs: give a longer --for", c.program))
	}
	return pace, nil
}

// run returns the standard output of a command that ends well, or with findings.
func (c contender) run(ctx context.Context, args ...string) ([]byte, error) {
	const found = 1
	command := exec.CommandContext(ctx, c.program, args...)
	command.Cancel, command.WaitDelay = func() error { return command.Process.Signal(os.Interrupt) }, time.Minute
	var out, complaints bytes.Buffer
	command.Stdout, command.Stderr = &out, &complaints
	ended := make(chan error)
	go func() {
		runtime.LockOSThread() // for good, since the command gets its cores from this thread
		var cores unix.CPUSet
		for _, core := range c.cores {
			cores.Set(core)
		}
		err := unix.SchedSetaffinity(0, &cores)
		if err == nil {
			err = command.Run()
		}
		ended <- err
	}()
	if err := <-ended; err != nil && command.ProcessState.ExitCode() != found || ctx.Err() != nil {
		last := complaints.Bytes()[max(0, complaints.Len()-1000):]
		return nil, errors.Join(ctx.Err(), fmt.Errorf("`%s %s` failed (%w):\n%s", c.program, args[0], err, last))
	}
	return out.Bytes(), nil
}

// SpeedTable gives the mean over the seeds, and their range.
func SpeedTable(rows []Speed) []string {
	lines := []string{"MEASURE\tTHIS\tOTHER\tRATIO"}
	for _, measure := range []struct {
		name string
		of   func(Pace) float64
	}{
		{"runs a second", func(p Pace) float64 { return p.Runs }},
		{"forced orders a second", func(p Pace) float64 { return p.Orders }},
		{"stored MB an hour", func(p Pace) float64 { return p.Bytes * time.Hour.Seconds() / 1e6 }},
	} {
		var these, others, ratios []float64
		for _, row := range rows {
			this, other := measure.of(row.This), measure.of(row.Other)
			these, others = append(these, this), append(others, other)
			if other > 0 {
				ratios = append(ratios, this/other)
			}
		}
		ratio := "-"
		if len(ratios) > 0 {
			ratio = spread(ratios)
		}
		lines = append(lines, measure.name+"\t"+spread(these)+"\t"+spread(others)+"\t"+ratio)
	}
	return lines
}
