package actors_test

import (
	"context"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func options(t *testing.T, fs string, program *messages.Program) actors.Options {
	store := must(storage.Open(t.Context(), storage.Options{Dir: t.TempDir(), Create: true, Cache: cache, Progress: func(string) {}}))
	t.Cleanup(store.Close)
	return actors.Options{
		Identity: must(actors.Identify(guest(), must(vmhost.FindFileSystem(fs)), program)), Store: store, Machine: machine(t, fs), Sites: sites(),
		VMs: 2, Seed: 1, Repeats: 4, MaxDisk: 10 << 30, Report: func(actors.Status) {}, Warn: func(line string) { t.Error(line) },
	}
}

func findings(t *testing.T, o actors.Options) actors.Findings {
	return must(actors.ReadFindings(t.Context(), o.Store, nil, o.Identity))
}

func query(t *testing.T, o actors.Options, sql string) string {
	var out strings.Builder
	if err := o.Store.Query(t.Context(), sql, "TSV", &out); err != nil {
		t.Fatal(err)
	}
	return strings.TrimSpace(out.String())
}

func TestATraceComesBackFromClickHouse(t *testing.T) {
	program := parse(busyProgram)
	o := options(t, "ext4", program)
	untilConfirmed, stop := context.WithCancel(t.Context())
	defer stop()
	o.Report = func(s actors.Status) {
		if s.Confirmed > 0 {
			stop()
		}
	}
	must(actors.Run(untilConfirmed, o))

	// Runs repeat exactly, so the guest can tell what the stored trace must be.
	races := findings(t, o).Races
	race := races[slices.IndexFunc(races, func(r analysis.Race) bool { return r.Shown() })]
	want, got := newBench(t, "ext4").trace(t, program, race.Schedule), must(o.Store.ArchivedTrace(t.Context(), o.ID(), race.RunId))
	if !slices.Equal(got, want) {
		t.Fatalf("%d records came back, for %d", len(got), len(want))
	}
	all := func(*messages.Race) bool { return true }
	before, after := analysis.NewChecker("ext4", sites()).Check(want, all), analysis.NewChecker("ext4", sites()).Check(got, all)
	if !slices.ContainsFunc(after, func(r *messages.Race) bool { return slices.Equal(r.Functions, race.Functions) }) ||
		!slices.EqualFunc(before, after, func(a, b *messages.Race) bool { return proto.Equal(a, b) }) {
		t.Errorf("the stored trace has %d races, and the guest's %d", len(after), len(before))
	}
}

func TestAKernelFailureIsAFindingAndTheCampaignGoesOn(t *testing.T) {
	for request, want := range map[string][2]string{"crash": {"crashed", "WARNING: at kernel/kcsan/planted.c"}, "hang": {"hung", "hang in "}, "spin": {"hung", "hang"}} {
		t.Run(request, func(t *testing.T) {
			o := options(t, "planted", parse(`1: getxattr(".", "`+request+`")`))
			o.Repeats, o.VMs, o.Machine.RunLimit = 2, 1, 4*time.Second
			must(actors.Run(t.Context(), o))
			crashes := findings(t, o).Crashes
			if len(crashes) != 1 || !strings.HasPrefix(crashes[0].Title, want[1]) || !strings.Contains(crashes[0].Console, "getxattr") {
				t.Errorf("got %v", crashes)
			}
			if got := query(t, o, "SELECT outcome, count() FROM runs WHERE purpose = 'explore' GROUP BY outcome"); got != want[0]+"\t2" {
				t.Errorf("the runs are %q", got)
			}
		})
	}
}

func TestATruncatedTraceIsCounted(t *testing.T) {
	o := options(t, "tmpfs", parse("1: fd = open(\"a\", O_RDWR|O_CREAT, 0644)\n"+strings.Repeat("1: pwrite(fd, 262144, 0)\n1: ftruncate(fd, 0)\n", 400)))
	o.Repeats, o.VMs = 1, 1
	if status := must(actors.Run(t.Context(), o)); status.Incomplete == 0 || query(t, o, "SELECT DISTINCT outcome FROM runs") != "truncated" {
		t.Errorf("got %+v", status)
	}
}

func TestACorruptTraceIsCounted(t *testing.T) {
	const id = 1 << 20
	o, program := options(t, "tmpfs", nil), parse("1: sync()")
	damaged := newBench(t, "tmpfs").trace(t, program, nil)
	damaged[100].Kind = 0
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	// The queues are there only while the campaign runs.
	publish := sync.OnceFunc(func() {
		must(o.Store.Publish(ctx, o.ID(), messages.Finished, id, &messages.RunFinished{
			Request: &messages.RunRequested{RunId: id, Program: program}, Outcome: messages.Outcome_OUTCOME_COMPLETE,
			Records: uint32(len(damaged)), TraceBlocks: must(o.Store.PutTrace(ctx, o.ID(), id, damaged)),
		}))
	})
	o.VMs, o.Report = 1, func(s actors.Status) {
		publish()
		if s.Incomplete > 0 {
			stop()
		}
	}
	status := must(actors.Run(ctx, o))
	if status.Incomplete != 1 || query(t, o, "SELECT run_id FROM runs WHERE outcome = 'corrupt'") != "1048576" {
		t.Errorf("got %+v", status)
	}
}
