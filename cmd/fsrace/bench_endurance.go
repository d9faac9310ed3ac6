package main

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"github.com/spf13/cobra"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/storage"
)

// stretchJSON is a contract: add keys, and never change one.
type stretchJSON struct {
	Until       float64 `json:"until_seconds"`
	Runs        float64 `json:"runs_a_second"`
	Records     float64 `json:"records_a_second"`
	HostMS      float64 `json:"host_ms_a_run"`
	OwnBytes    int     `json:"fsrace_bytes"`
	ServerBytes int     `json:"server_bytes"`
	QEMUBytes   int     `json:"qemu_bytes"`
	StoredBytes uint64  `json:"stored_bytes"`
	Confirmed   int     `json:"confirmed"`
}

func (a *app) benchEnduranceCommand() *cobra.Command {
	stretches := countFlag{12, 10_000}
	command := &cobra.Command{
		Use:   "endurance",
		Short: "Show whether a long campaign keeps its speed and its memory",
		Long:  "Run one campaign in a work folder that is then deleted, and print a line as each stretch of it ends.",
		Args:  cobra.NoArgs,
	}
	f := addCampaignFlags(command, "ext4", 2*time.Hour)
	command.Flags().Var(&stretches, "stretches", "how many equal parts to measure")
	command.RunE = func(command *cobra.Command, _ []string) error {
		ctx := command.Context()
		if f.duration < time.Duration(stretches.n)*shortestStretch {
			return badInput{fmt.Errorf("a stretch takes at least %s: give a longer --for, or fewer --stretches", shortestStretch)}
		}
		return a.inScratchFolder(ctx, f, func(scratch *app, store *storage.Store, p *plan) error {
			e := endurance{app: scratch, store: store, asJSON: f.asJSON, last: reading{host: hostTime(store)}}
			stretch, ended := f.duration/time.Duration(stretches.n), 0
			var failure error
			p.watch = func(status actors.Status) {
				// The last stretch ends with the campaign, which reports no more then.
				if e.sampleMemory(); ended+1 < stretches.n && status.Elapsed >= time.Duration(ended+1)*stretch {
					ended++
					failure = errors.Join(failure, e.endStretch(ctx, status))
				}
			}
			status, err := scratch.takeTurn(ctx, store, p, 0, f.duration)
			if err != nil {
				return err
			}
			return errors.Join(failure, e.endStretch(context.WithoutCancel(ctx), status))
		})
	}
	return command
}

// A campaign reports once a second.
const shortestStretch = 2 * time.Second

// A reading is the totals of a campaign so far.
type reading struct {
	actors.Status
	records uint64
	host    time.Duration
}

type endurance struct {
	*app
	store  *storage.Store
	asJSON bool
	last   reading

	// Resident bytes, summed over the samples of this stretch.
	samples, own, servers, qemu int
}

func hostTime(store *storage.Store) time.Duration {
	return processorTime(unix.RUSAGE_SELF) + store.ServerTime()
}

// sampleMemory passes over a process that ends meanwhile.
func (e *endurance) sampleMemory() {
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		switch stat, err := process.Stat(); {
		case err != nil:
		case stat.PID == os.Getpid():
			e.own += stat.ResidentMemory()
		case stat.PPID == os.Getpid() && strings.HasPrefix(stat.Comm, "qemu"):
			e.qemu += stat.ResidentMemory()
		case stat.PPID == os.Getpid():
			e.servers += stat.ResidentMemory()
		}
	}
	e.samples++
}

func (e *endurance) endStretch(ctx context.Context, status actors.Status) error {
	records, err := e.store.CountRecords(ctx)
	if err != nil {
		return err
	}
	from, to := e.last, reading{status, records, hostTime(e.store)}
	seconds, runs, samples := (to.Elapsed - from.Elapsed).Seconds(), float64(to.Runs-from.Runs), max(e.samples, 1)
	row := stretchJSON{
		Until: to.Elapsed.Seconds(), Runs: runs / seconds, Records: float64(to.records-from.records) / seconds,
		HostMS:   (to.host - from.host).Seconds() * 1000 / max(runs, 1),
		OwnBytes: e.own / samples, ServerBytes: e.servers / samples, QEMUBytes: e.qemu / samples, StoredBytes: to.Stored, Confirmed: to.Confirmed,
	}
	e.last, e.samples, e.own, e.servers, e.qemu = to, 0, 0, 0, 0
	if e.progress.clear(); e.asJSON {
		return printJSON(os.Stdout, []stretchJSON{row})
	}
	if from.Elapsed == 0 {
		fmt.Println("   UNTIL  RUNS/S  RECORDS/S  HOST MS/RUN  FSRACE MiB  SERVERS MiB  QEMU MiB  STORED MB  RACES")
	}
	_, err = fmt.Printf("%8s  %6.2f  %9.0f  %11.0f  %10d  %11d  %8d  %9d  %5d\n", to.Elapsed.Round(time.Second),
		row.Runs, row.Records, row.HostMS, row.OwnBytes>>20, row.ServerBytes>>20, row.QEMUBytes>>20, row.StoredBytes/1e6, row.Confirmed)
	return err
}
