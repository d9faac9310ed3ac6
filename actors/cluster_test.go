package actors_test

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func TestMessagesThatAlwaysFailAreSetAside(t *testing.T) {
	o := options(t, "tmpfs", nil)
	o.VMs, o.Warn = 1, func(line string) { t.Log(line) }
	// One that the executor refuses, and one with no run in it, at which the merger and the archiver panic.
	unknown := &messages.RunRequested{RunId: 1 << 20, Program: &messages.Program{Calls: []*messages.Call{{Name: "no such call"}}}}
	ctx, stop := context.WithTimeout(t.Context(), 2*time.Minute)
	defer stop()
	var runsThen int
	o.Report = func(s actors.Status) {
		must(o.Store.Publish(ctx, o.ID(), messages.Requested, unknown.RunId, unknown))
		must(o.Store.Publish(ctx, o.ID(), messages.Analysed, 1<<21, &messages.RunAnalysed{}))
		if s.SetAside < 3 {
			runsThen = s.Runs
		} else if s.Runs > runsThen+5 {
			stop()
		}
	}
	status := must(actors.Run(ctx, o))
	const want = "archiver\t2097152\nexecutor\t1048576\nmerger\t2097152"
	if got := query(t, o, "SELECT queue, run_id FROM set_aside WHERE error != '' ORDER BY queue"); got != want || status.Runs <= runsThen+5 {
		t.Errorf("after %d runs, these are set aside:\n%s", status.Runs, got)
	}
	if stored := query(t, o, "SELECT count() FROM runs"); stored != fmt.Sprint(status.Runs) {
		t.Errorf("%s of %d runs are stored", stored, status.Runs)
	}
}

func TestAMessageThatWasSetAsideCanBeTriedAgain(t *testing.T) {
	o := options(t, "tmpfs", parse(busyProgram))
	o.VMs, o.Repeats, o.MaxRuns = 1, 1, 1
	// As workers that kept dying would have left it.
	request := &messages.RunRequested{RunId: 1 << 20, Program: o.Identity.Program, Schedule: &messages.Schedule{}}
	aside := &messages.SetAside{
		Queue: "executor", Subject: messages.Requested.In(o.ID()), RunId: request.RunId,
		Message: must(proto.Marshal(request)),
	}
	event := &messages.Event{Change: &messages.Event_SetAside{SetAside: aside}}
	if err := o.Store.Record(t.Context(), o.ID(), messages.AsideJournal, event); err != nil {
		t.Fatal(err)
	}
	retried := must(actors.Retry(t.Context(), o.Store, o.Identity, nil))
	if len(retried) != 1 || retried[0].Refusal != nil {
		t.Fatalf("these are tried again: %v", retried)
	}
	must(actors.Run(t.Context(), o))
	if got := query(t, o, fmt.Sprint("SELECT outcome FROM runs WHERE run_id = ", request.RunId)); got != "complete" {
		t.Errorf("the run is %q", got)
	}
	// The campaign has ended, and taken its queues with it, so this one holds nothing.
	must(o.Store.Publish(t.Context(), o.ID(), messages.Finished, 1<<21, &messages.RunFinished{}))
	checker := must(o.Store.Queue(t.Context(), o.ID(), "checker", messages.Finished))
	if must(checker.Progress(t.Context())).Backlog != 0 {
		t.Error("the checkers' queue has outlasted the campaign")
	}
}

func TestRecheckFindsWhatTheLedgerLacks(t *testing.T) {
	o := options(t, "ext4", parse(busyProgram))
	o.VMs, o.Repeats, o.MaxRuns = 1, 1, 3
	must(actors.Run(t.Context(), o))

	// The same traces under a campaign with an empty ledger are what an older checker would have left.
	bare := options(t, "ext4", o.Identity.Program)
	started := &messages.Event{Change: &messages.Event_CampaignStarted{CampaignStarted: o.Identity}}
	err := bare.Store.Journal(o.ID(), messages.SchedulerJournal, func(*messages.Event) {}).Append(t.Context(), started)
	runs := must(o.Store.TracedRuns(t.Context(), o.ID()))
	for _, run := range runs {
		trace := must(o.Store.ArchivedTrace(t.Context(), o.ID(), run.Request.RunId))
		err = errors.Join(err, bare.Store.ArchiveTrace(t.Context(), o.ID(), run.Request.RunId, trace, false),
			bare.Store.PutRun(t.Context(), o.Identity, &messages.RunAnalysed{Run: run}, nil))
	}
	first := must(actors.Recheck(t.Context(), bare.Store, o.Identity, sites(), func(string) {}))
	const races = "SELECT functions, min(status) FROM races GROUP BY functions ORDER BY functions"
	if got, want := query(t, bare, races), query(t, o, races); err != nil || first.Traces != len(runs) || len(first.News) == 0 || got != want {
		t.Errorf("%v: %d of %d traces give\n%s\nand the campaign found\n%s", err, first.Traces, len(runs), got, want)
	}
	if again := must(actors.Recheck(t.Context(), bare.Store, o.Identity, sites(), func(string) {})); len(again.News) != 0 {
		t.Errorf("a second recheck finds %d more", len(again.News))
	}
}

func workerOf(t *testing.T, store *storage.Store, vms int) actors.WorkerOptions {
	roles := must(store.ListenNATS(t.Context(), storage.Door{Address: "127.0.0.1:0"}))
	bus := must(storage.Join(t.Context(), roles.Worker, storage.WorkerRole))
	t.Cleanup(bus.Close)
	return actors.WorkerOptions{
		Bus: bus, Host: vmhost.Host{Cache: t.TempDir(), Progress: func(string) {}}, Catalog: vmhost.Builtin(), VMs: vms,
		Report: func(*messages.Worker) {}, Warn: func(line string) { t.Log(line) },
	}
}

func TestAWorkerOfAnotherVersionIsRefused(t *testing.T) {
	o := options(t, "tmpfs", nil)
	if err := o.Store.Claim(t.Context(), &messages.Coordinator{Campaign: o.Identity, Process: &messages.Process{Version: "v0.0.1"}}); err != nil {
		t.Fatal(err)
	}
	ctx, stop := context.WithTimeout(t.Context(), 5*time.Second)
	defer stop()
	if err := actors.Work(ctx, workerOf(t, o.Store, 1)); !errors.Is(err, actors.ErrOtherVersion) || !strings.Contains(err.Error(), "v0.0.1") {
		t.Errorf("got %v", err)
	}
}

func TestCampaignsShareAWorkerThatRepeatsTheirRuns(t *testing.T) {
	first := options(t, "tmpfs", nil)
	second := first
	second.Identity, second.Machine = must(actors.Identify(guest(), must(vmhost.FindFileSystem("ext4")), nil)), machine(t, "ext4")
	ctx, stop := context.WithTimeout(t.Context(), 3*time.Minute)
	defer stop()
	var confirming atomic.Int32
	ended := make(chan error, 2)
	for _, o := range []actors.Options{first, second} {
		counted := false
		o.VMs, o.Report = 0, func(s actors.Status) {
			if s.Confirmed > 0 && !counted {
				if counted = true; confirming.Add(1) == 2 {
					stop()
				}
			}
		}
		go func() { _, err := actors.Run(ctx, o); ended <- err }()
	}
	if err := errors.Join(actors.Work(ctx, workerOf(t, first.Store, 2)), <-ended, <-ended); err != nil || confirming.Load() != 2 {
		t.Fatalf("%d campaigns confirmed a race: %v", confirming.Load(), err)
	}
	run := must(first.Store.TracedRuns(t.Context(), second.ID()))[0].Request
	if here, there := newBench(t, "ext4").trace(t, run.Program, run.Schedule), must(first.Store.ArchivedTrace(t.Context(), second.ID(), run.RunId)); string(here.Bytes()) != string(there.Bytes()) {
		t.Errorf("the worker's run has %d records, and the same run here %d", len(there), len(here))
	}
}
