package campaign_test

import (
	"context"
	"errors"
	"reflect"
	"slices"
	"sync"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/actors/query"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
)

func TestMain(m *testing.M) { actortest.Main(m) }

// options are those of a coordinator with no VM.
func options(t *testing.T) campaign.Options {
	return campaign.Options{
		Settings: scheduler.Settings{Campaign: actortest.NewCampaign(), Sites: actortest.Sites()},
		Store:    actortest.Store(), Empty: true, MaxDisk: 10 << 30,
		Report: func(campaign.Status) {}, Warn: func(line string) { t.Error(line) },
	}
}

// running is a campaign that has made its first report.
type running struct {
	interrupt func()
	ended     chan error
	status    campaign.Status // once it has ended
}

func start(t *testing.T, o campaign.Options) *running {
	ctx, interrupt := context.WithCancel(t.Context())
	r := &running{interrupt: interrupt, ended: make(chan error, 1)}
	reported := make(chan struct{})
	report := sync.OnceFunc(func() { close(reported) })
	o.Report = func(campaign.Status) { report() }
	go func() {
		status, err := campaign.Run(ctx, o)
		r.status = status
		r.ended <- err
		report()
	}()
	actortest.Receive(t, reported)
	return r
}

func (r *running) wait(t *testing.T) campaign.Status {
	t.Helper()
	actortest.Check(t, actortest.Receive(t, r.ended))
	return r.status
}

func TestFinishedRunsAreStoredBeforeTheEndAndAreKnownOnResuming(t *testing.T) {
	o := options(t)
	b, id := o.Store.Bus, o.Campaign.Id
	r := start(t, o)
	sound, crashed := actortest.FinishedOnBus(t, b, id, 1001), actortest.FinishedOnBus(t, b, id, 1002)
	crashed.Outcome, crashed.Console = messages.Outcome_OUTCOME_CRASHED, "kernel BUG at fs/ext4/a.c:7!\n"
	traceless := actortest.Finished(1003, actortest.RacyTrace())
	worker := checker.Analyser{Kernel: index.NewKernel("ext4", o.Sites)}
	for run, records := range map[*messages.RunFinished]trace.Trace{
		sound: actortest.RacyTrace(), crashed: actortest.RacyTrace(), traceless: nil,
	} {
		analysed, _ := worker.Analyse(run, records)
		actortest.Publish(t, b, id, messages.Analysed, run.Request.RunId, analysed)
	}
	r.interrupt()
	first := r.wait(t)
	found := ledger.Counts{Predicted: 1, Harm: 1, HarmByKind: finding.Census{messages.KindCrash: 1}}
	if first.Runs != 3 || first.Incomplete != 1 || first.Branches == 0 ||
		!reflect.DeepEqual(first.Counts, found) || first.Paused() == "" {
		t.Errorf("it ends with %+v", first)
	}
	ofCampaign := " WHERE campaign = '" + id + "'"
	actortest.Expect(t, o.Store, "SELECT outcome FROM runs"+ofCampaign+" ORDER BY run_id", "complete\ncrashed\ncorrupt")
	actortest.Expect(t, o.Store, "SELECT kind FROM findings"+ofCampaign+" ORDER BY kind", "crash\ndata-race")
	if holder := actortest.Must(b.Holder(t.Context(), id)); holder.GetProcess() != nil {
		t.Errorf("the roster still has %v", holder)
	}

	o.For = time.Nanosecond
	second := start(t, o).wait(t)
	if second.Runs != 0 || second.Branches != first.Branches || !reflect.DeepEqual(second.Counts, found) {
		t.Errorf("it resumes with %+v", second)
	}
	events := actortest.Events(t, b, id, messages.SchedulerJournal)
	if !slices.ContainsFunc(events, func(e *messages.Event) bool { return e.GetLearningSaved() != nil }) {
		t.Error("it has not saved what it learnt")
	}
}

func TestACampaignEndsAtItsLimitOfRunsAndRunsOnlyOnceAtATime(t *testing.T) {
	o := options(t)
	o.MaxRuns = 2
	r := start(t, o)
	if _, err := campaign.Run(t.Context(), o); !errors.Is(err, bus.ErrBusy) {
		t.Errorf("a second coordinator gets %v", err)
	}
	for run := range uint64(o.MaxRuns) {
		analysed := &messages.RunAnalysed{Run: actortest.Finished(1001+run, nil)}
		actortest.Publish(t, o.Store.Bus, o.Campaign.Id, messages.Analysed, 1001+run, analysed)
	}
	if status := r.wait(t); status.Runs != 2 {
		t.Errorf("it ends with %+v", status)
	}
}

func TestRunsThatFormat1LeftUncheckedAreMadeAgain(t *testing.T) {
	ctx, o := t.Context(), options(t)
	b, id := o.Store.Bus, o.Campaign.Id
	checkers := actortest.Must(b.Queue(ctx, id, "checker", messages.Finished))
	for run := range uint64(3) {
		actortest.Publish(t, b, id, messages.Finished, 1001+run, actortest.Finished(1001+run, nil))
	}
	actortest.Take(t, checkers, &messages.RunFinished{})
	r := start(t, o)
	requests := actortest.Must(queues.Open(ctx, b, id, queues.Executor))[queues.Executor]
	for _, want := range []uint64{1002, 1003} {
		if got := actortest.Take(t, requests, &messages.RunRequested{}); got.RunId != want {
			t.Errorf("run %d is asked for, and not %d", got.RunId, want)
		}
	}
	actortest.Publish(t, b, id, messages.Finished, 1004, actortest.Finished(1004, nil))
	actortest.AwaitEmpty(t, checkers)
	r.interrupt()
	r.wait(t)
}

func TestAnActorThatCannotGoOnEndsTheCampaign(t *testing.T) {
	o := options(t)
	o.MaxDisk = 1
	if err := actortest.Receive(t, start(t, o).ended); !errors.Is(err, storage.ErrOverBudget) {
		t.Errorf("got %v", err)
	}
}

func TestALedgerIsSettledWithNoCoordinator(t *testing.T) {
	ctx, store, stopped := t.Context(), actortest.Store(), actortest.NewCampaign()
	open := actortest.Must(queues.Open(ctx, store.Bus, stopped.Id, queues.Ledger))
	analysed := &messages.RunAnalysed{Run: actortest.Finished(1, nil)}
	analysed.AddFinding(actortest.Leak("l"))
	actortest.Publish(t, store.Bus, stopped.Id, messages.Rechecked, 1, analysed)
	actortest.Eventually(t, "the run is queued", func() bool { return !open.Drained(ctx, queues.Ledger) })
	actortest.Check(t, campaign.SettleLedger(ctx, store, stopped, func(line string) { t.Error(line) }))
	if got := actortest.Must(query.ReadFindings(ctx, store, nil, stopped)).Entries; len(got) != 1 {
		t.Errorf("the ledger has %v", got)
	}
	actortest.Must(lease.Take(ctx, store, stopped)).Release()
}
