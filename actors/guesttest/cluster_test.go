package guesttest_test

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/cluster"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

type silence struct{}

func (silence) Update(string) {}
func (silence) Note(string)   {}

func envIn(dir string) *jobs.Env {
	return &jobs.Env{Workdir: dir, Cache: host.Cache, Progress: silence{}}
}

func TestMessagesThatAlwaysFailAreSetAside(t *testing.T) {
	o := options(t, "tmpfs", nil)
	o.VMs, o.Warn = 1, func(line string) { t.Logf("%.200s", line) }
	// One that the executor refuses, and one with no run in it, at which each of its three readers panics.
	unknown := &messages.RunRequested{
		RunId: 1 << 20, Program: &messages.Program{Calls: []*messages.Call{{Name: "no such call"}}},
	}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var runsThen int
	o.Report = func(s campaign.Status) {
		must(o.Store.Bus.Publish(t.Context(), o.Campaign.Id, messages.Requested, unknown.RunId, unknown))
		must(o.Store.Bus.Publish(t.Context(), o.Campaign.Id, messages.Analysed, 1<<21, &messages.RunAnalysed{}))
		if s.SetAside < 4 {
			runsThen = s.Runs
		} else if s.Runs > runsThen+5 {
			stop()
		}
	}
	status := must(campaign.Run(ctx, o))
	if status.Runs <= runsThen+5 {
		t.Errorf("it stopped after %d runs", status.Runs)
	}
	actortest.Expect(t, o.Store, "SELECT queue, run_id FROM set_aside WHERE error != '' ORDER BY queue",
		"archiver\t2097152\nexecutor\t1048576\nledger\t2097152\nmerger\t2097152")
	actortest.Expect(t, o.Store, "SELECT count() FROM runs", fmt.Sprint(status.Runs))
}

func TestAMessageThatWasSetAsideCanBeTriedAgain(t *testing.T) {
	dir := t.TempDir()
	o := optionsIn(t, dir, "tmpfs", parse(busyProgram))
	o.VMs, o.Repeats, o.MaxRuns = 1, 1, 1
	b, id := o.Store.Bus, o.Campaign.Id
	// As workers that kept dying would have left it.
	request := &messages.RunRequested{RunId: 1 << 20, Program: o.Campaign.Program, Schedule: &messages.Schedule{}}
	aside := &messages.SetAside{
		Queue: "executor", Subject: messages.Requested.In(id), RunId: request.RunId,
		Message: must(proto.Marshal(request)),
	}
	actortest.Start(t, b, o.Campaign)
	event := &messages.Event{Change: &messages.Event_SetAside{SetAside: aside}}
	actortest.Record(t, b, id, messages.AsideJournal, event)
	retried := must(envIn(dir).Retry(t.Context(), nil))
	if len(retried) != 1 || retried[0].Refusal != nil {
		t.Fatalf("these are tried again: %v", retried)
	}
	must(campaign.Run(t.Context(), o))
	actortest.Expect(t, o.Store, fmt.Sprint("SELECT outcome FROM runs WHERE run_id = ", request.RunId), "complete")
	// The campaign has ended, and taken its queues with it, so this one holds nothing.
	actortest.Publish(t, b, id, messages.Judged, 1<<21, &messages.RunJudged{})
	if !must(queues.Open(t.Context(), b, id, queues.Scheduler)).Drained(t.Context(), queues.Scheduler) {
		t.Error("the scheduler's queue has outlasted the campaign")
	}
}

func TestRecheckFindsWhatTheLedgerLacks(t *testing.T) {
	ctx, o := t.Context(), options(t, "ext4", parse(busyProgram))
	o.VMs, o.Repeats, o.MaxRuns = 1, 1, 3
	must(campaign.Run(ctx, o))

	// The same traces under a campaign with an empty ledger are what an older checker would have left.
	dir, id := t.TempDir(), o.Campaign.Id
	bare := actortest.OwnStore(t, dir)
	actortest.Start(t, bare.Bus, o.Campaign)
	runs := must(o.Store.DB.TracedRuns(ctx, id))
	for _, run := range runs {
		records := must(o.Store.DB.ArchivedTrace(ctx, id, run.Request.RunId))
		run.TraceBatch = must(bare.DB.PutTraces(ctx, id, db.Trace{Run: run.Request.RunId, Records: records}))
		actortest.Check(t, bare.DB.PutRuns(ctx, o.Campaign, []db.Run{{RunAnalysed: &messages.RunAnalysed{Run: run}}}))
	}
	first := must(envIn(dir).Recheck(ctx, ""))
	if first.Skipped != nil || first.Traces != len(runs) || len(first.News) == 0 {
		t.Errorf("%d of %d traces give %d findings: %v", first.Traces, len(runs), len(first.News), first.Skipped)
	}
	const races = "SELECT functions, min(status) FROM races GROUP BY functions ORDER BY functions"
	actortest.Expect(t, bare, races, actortest.Query(t, o.Store, races))
	again := must(envIn(dir).Recheck(ctx, ""))
	if len(again.News) != 0 {
		t.Errorf("a second recheck finds %d more", len(again.News))
	}
}

func workerOf(t *testing.T, store *storage.Store, vms int) cluster.WorkerOptions {
	roles := must(store.ListenNATS(t.Context(), access.Listen{Address: "127.0.0.1:0"}))
	b := must(storage.Join(t.Context(), roles.Worker, bus.WorkerRole))
	t.Cleanup(b.Close)
	return cluster.WorkerOptions{
		Bus: b, Host: vmhost.Host{Cache: t.TempDir(), Progress: func(string) {}}, Catalog: vmhost.Builtin(), VMs: vms,
		Report: func(*messages.Worker) {}, Warn: func(line string) { t.Log(line) },
	}
}

func TestCampaignsShareAWorkerThatRepeatsTheirRuns(t *testing.T) {
	first := options(t, "tmpfs", nil)
	second := first
	second.Campaign, second.Machine = identify("ext4", nil), machine(t, "ext4")
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	var confirmed [2]atomic.Bool
	bothConfirmed := func() bool { return confirmed[0].Load() && confirmed[1].Load() }
	ended := make(chan error, 2)
	for i, o := range []campaign.Options{first, second} {
		o.VMs = 0
		o.Report = func(s campaign.Status) {
			confirmed[i].Store(s.Races > 0)
			if bothConfirmed() {
				stop()
			}
		}
		go func() {
			_, err := campaign.Run(ctx, o)
			ended <- err
		}()
	}
	err := errors.Join(cluster.Work(ctx, workerOf(t, first.Store, 2)), <-ended, <-ended)
	if err != nil || !bothConfirmed() {
		t.Fatalf("not both campaigns confirmed a race: %v", err)
	}
	run := must(first.Store.DB.TracedRuns(t.Context(), second.Campaign.Id))[0].Request
	here := newBench(t, "ext4").trace(t, run.Program, run.Schedule)
	there := must(first.Store.DB.ArchivedTrace(t.Context(), second.Campaign.Id, run.RunId))
	if !slices.Equal(here, there) {
		t.Errorf("the worker's run has %d records, and the same run here %d", len(there), len(here))
	}
}
