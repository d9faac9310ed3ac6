package bench

import (
	"context"
	"errors"
	"fmt"
	"os"
	"strings"
	"time"

	"github.com/prometheus/procfs"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/storage"
)

// A campaign reports once a second.
const shortestStretch = 2 * time.Second

// A Stretch is one part of a long campaign.
type Stretch struct {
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

// StretchHeader heads the Strings of some Stretches. Those are printed as they come, so their columns are fixed.
const StretchHeader = "   UNTIL  RUNS/S  RECORDS/S  HOST MS/RUN  FSRACE MiB  SERVERS MiB  QEMU MiB  STORED MB  RACES"

func (s Stretch) String() string {
	return fmt.Sprintf("%8s  %6.2f  %9.0f  %11.0f  %10d  %11d  %8d  %9d  %5d", time.Duration(s.Until+0.5)*time.Second,
		s.Runs, s.Records, s.HostMS, s.OwnBytes>>20, s.ServerBytes>>20, s.QEMUBytes>>20, s.StoredBytes/1e6, s.Confirmed)
}

// Endurance runs one campaign, and hands over each of some equal stretches as it ends.
func (b Bench) Endurance(ctx context.Context, stretches int, each func(Stretch) error) error {
	length := b.Options.For / time.Duration(stretches)
	if length < shortestStretch {
		return jobs.BadInputf("a stretch takes at least %s: give a longer --for, or fewer --stretches", shortestStretch)
	}
	return b.inScratchFolder(ctx, b.Options, func(plan *jobs.Plan, store *storage.Store) error {
		e := endurance{store: store, each: each, last: reading{host: hostTime(store)}}
		plan.Report = func(target string, status campaign.Status) {
			b.Options.Report(target, status)
			e.memory.sample()
			// The last stretch ends with the campaign, which reports no more then.
			if next := e.ended + 1; next < stretches && status.Elapsed >= time.Duration(next)*length {
				e.endStretch(ctx, status)
			}
		}
		status, err := plan.Run(ctx, store)
		if err != nil {
			return err
		}
		e.endStretch(context.WithoutCancel(ctx), status)
		return e.err
	})
}

type endurance struct {
	store  *storage.Store
	each   func(Stretch) error
	ended  int
	last   reading
	memory memory // of this stretch
	err    error
}

// A reading is the totals of a campaign so far.
type reading struct {
	campaign.Status
	records uint64
	host    time.Duration
}

func hostTime(store *storage.Store) time.Duration {
	return processorTime(unix.RUSAGE_SELF) + store.ServerTime()
}

func (e *endurance) endStretch(ctx context.Context, status campaign.Status) {
	e.ended++
	records, err := e.store.DB.CountRecords(ctx)
	if err != nil {
		e.err = errors.Join(e.err, err)
		return
	}
	from, to, m := e.last, reading{status, records, hostTime(e.store)}, e.memory
	e.last, e.memory = to, memory{}
	seconds, runs, samples := (to.Elapsed - from.Elapsed).Seconds(), float64(to.Runs-from.Runs), max(m.samples, 1)
	e.err = errors.Join(e.err, e.each(Stretch{
		Until: to.Elapsed.Seconds(), Runs: runs / seconds, Records: float64(to.records-from.records) / seconds,
		HostMS:   (to.host - from.host).Seconds() * 1000 / max(runs, 1),
		OwnBytes: m.own / samples, ServerBytes: m.servers / samples, QEMUBytes: m.qemu / samples,
		StoredBytes: to.Stored, Confirmed: to.Races,
	}))
}

// memory is resident bytes, summed over some samples.
type memory struct{ samples, own, servers, qemu int }

// sample passes over a process that ends meanwhile.
func (m *memory) sample() {
	processes, _ := procfs.AllProcs()
	for _, process := range processes {
		switch stat, err := process.Stat(); {
		case err != nil:
		case stat.PID == os.Getpid():
			m.own += stat.ResidentMemory()
		case stat.PPID == os.Getpid() && strings.HasPrefix(stat.Comm, "qemu"):
			m.qemu += stat.ResidentMemory()
		case stat.PPID == os.Getpid():
			m.servers += stat.ResidentMemory()
		}
	}
	m.samples++
}
