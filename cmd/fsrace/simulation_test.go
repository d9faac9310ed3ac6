package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

var realFor = flag.Duration("real-for", time.Minute, "how long BenchmarkSimulatedVMs records real runs for")

// results are what the checkers of a real campaign on ext4 said.
type results struct {
	campaign *messages.Campaign
	byGoal   map[messages.Goal][]*messages.RunAnalysed
	runTime  time.Duration // that a VM took for each, with its checking and storing
}

func take[M proto.Message](ctx context.Context, queue *bus.Queue, message M, handle func(M) error) {
	for ctx.Err() == nil {
		if deliveries, _ := queue.Take(1, 250*time.Millisecond); len(deliveries) > 0 {
			_ = deliveries.Handle(func() error { return errors.Join(deliveries[0].Decode(message), handle(message)) })
		}
	}
}

func realResults(b *testing.B) results {
	const vms = 2
	f := folder{b, b.TempDir()}
	store := f.open()
	defer store.Close()
	queue := must(store.Bus.Queue(b.Context(), messages.AnyCampaign, "recording", messages.Analysed))
	f.run("fuzz", "--fs", "ext4", "--seed", "1", "--vms", fmt.Sprint(vms), "--for", realFor.String())
	runs := must(queue.Progress(b.Context())).Backlog
	r := results{
		campaign: must(store.Bus.Campaigns(b.Context()))[0], byGoal: map[messages.Goal][]*messages.RunAnalysed{},
		runTime: *realFor * vms / time.Duration(runs),
	}
	for _, delivery := range must(queue.Fetch(runs, time.Minute)) {
		analysed := &messages.RunAnalysed{}
		if err := delivery.Decode(analysed); err != nil {
			b.Fatal(err)
		}
		r.byGoal[analysed.Run.Request.Goal] = append(r.byGoal[analysed.Run.Request.Goal], analysed)
	}
	return r
}

// simulation is workers that store their own traces. Each VM finishes a run at each tick of a clock, if it has one.
type simulation struct {
	results
	answered [messages.Goal_GOAL_INTRUDE + 1]atomic.Int64
	runs     atomic.Int64
}

func (s *simulation) work(ctx context.Context, nats access.Service, name string, vms int) {
	joined, id := must(storage.Join(ctx, nats, bus.WorkerRole)), s.campaign.Id
	defer joined.Close()
	requests, anyway := must(joined.Queue(ctx, id, "executor", messages.Requested)), context.WithoutCancel(ctx)
	var all sync.WaitGroup
	for vm := range vms {
		all.Go(func() {
			time.Sleep(s.runTime * time.Duration(vm) / time.Duration(vms))
			pace := time.Tick(s.runTime)
			take(ctx, requests, &messages.RunRequested{}, func(request *messages.RunRequested) error {
				<-pace
				s.runs.Add(1)
				answer := s.answer(request)
				_, finishErr := joined.Publish(anyway, id, messages.Finished, request.RunId, answer.Run)
				_, err := joined.Publish(anyway, id, messages.Analysed, request.RunId, answer)
				return errors.Join(finishErr, err)
			})
		})
	}
	entry := &messages.Worker{Process: &messages.Process{Id: name}, Lent: map[string]uint32{id: uint32(vms)}}
	for ; ctx.Err() == nil; time.Sleep(time.Second) {
		_ = joined.Enlist(ctx, entry)
	}
	all.Wait()
	_ = joined.Leave(anyway, entry)
}

// answer goes through the results of a goal again and again. A checker would report a discovery only the first time.
func (s *simulation) answer(request *messages.RunRequested) *messages.RunAnalysed {
	answer := &messages.RunAnalysed{
		Run: &messages.RunFinished{
			Request: request, Outcome: messages.Outcome_OUTCOME_COMPLETE, FinishedAt: timestamppb.Now(),
		},
		Results: make([]int64, len(request.Program.Calls)), Trial: request.Trial,
	}
	alike := s.byGoal[request.Goal]
	if len(alike) == 0 || request.Quarry != nil {
		return answer
	}
	n := int(s.answered[request.Goal].Add(1) - 1)
	old := alike[n%len(alike)]
	answer.Run.Records, answer.Run.Inspected, answer.Chances = old.Run.Records, old.Run.Inspected, old.Chances
	if n < len(alike) {
		answer.Coverage, answer.Races = old.Coverage, old.Races
	}
	if leads := old.Leads; request.SeeksGaps() {
		// Gaps are of use only with the program that had them.
		asked := old.Run.Request
		answer.Run.Request = &messages.RunRequested{
			RunId: request.RunId, Goal: asked.Goal, Program: asked.Program, Schedule: asked.Schedule,
		}
		answer.Results, answer.Leads = old.Results, &messages.Leads{
			Packed: leads.Packed, Intruded: leads.Intruded, CallRecords: leads.CallRecords,
		}
	}
	return answer
}

func BenchmarkSimulatedVMs(b *testing.B) {
	r := realResults(b)
	for _, vms := range []int{100, 500} {
		b.Run(fmt.Sprint(vms), func(b *testing.B) { simulate(b, &simulation{results: r}, vms) })
	}
}

func simulate(b *testing.B, s *simulation, vms int) {
	const warmUp, measured, vmsAWorker = 10 * time.Second, 20 * time.Second, 50
	store := folder{b, b.TempDir()}.open()
	defer store.Close()
	nats := must(store.ListenNATS(b.Context(), access.Listen{Address: "127.0.0.1:0"})).Worker
	guest := must(vmhost.Host{Cache: must(vmhost.DefaultCache()), Progress: func(string) {}}.Guest(s.campaign))
	target := must(jobs.NewTarget(must(vmhost.Builtin().Recall(s.campaign)), s.campaign.Ageing))
	coordinating, end := context.WithCancel(b.Context())
	ended := make(chan error)
	go func() {
		_, err := campaign.Run(coordinating, campaign.Options{
			Settings: scheduler.Settings{
				Campaign: s.campaign, Sites: must(guest.Sites()), Policy: evolve.Policy{Target: target.Programs()},
				Seed: 1,
			},
			Store: store, Machine: must(guest.Machine(b.Context(), target.FileSystem)), Share: true, MaxDisk: 10 << 30,
			Report: func(campaign.Status) {}, Warn: func(line string) { b.Log(line) },
		})
		ended <- err
	}()
	eventually(b, "the machine is shared", func() bool {
		return must(store.Bus.SharedMachine(b.Context(), s.campaign.Id)) != nil
	})

	working, leave := context.WithCancel(b.Context())
	var workers sync.WaitGroup
	for i := range vms / vmsAWorker {
		workers.Go(func() { s.work(working, nats, fmt.Sprint("worker", i), vmsAWorker) })
	}
	time.Sleep(warmUp)
	early := s.runs.Load()
	time.Sleep(measured)
	runs := s.runs.Load() - early
	leave()
	workers.Wait()
	if end(); <-ended != nil {
		b.Fatal("the campaign failed")
	}
	var stored strings.Builder
	if err := store.DB.Query(b.Context(), "SELECT count() FROM runs", "TSV", &stored); err != nil ||
		stored.String() != fmt.Sprintln(s.runs.Load()) {
		b.Errorf("of %d runs, %s are stored: %v", s.runs.Load(), &stored, err)
	}
	b.ReportMetric(float64(s.runTime.Milliseconds()), "ms/run")
	b.ReportMetric(float64(runs)/measured.Seconds(), "runs/s")
	b.ReportMetric(100*float64(runs)*s.runTime.Seconds()/measured.Seconds()/float64(vms), "%busy")
}
