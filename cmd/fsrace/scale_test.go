package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"math"
	"runtime/debug"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/actors/campaign"
	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/evolve"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/vmhost"
)

// docs/measurements.md says how to run these, and what they gave.

var (
	recorded = flag.String("recorded", "", "a work `folder` whose last campaign is on ext4, with today's kernel and "+
		"no options, for the benchmarks")
	growth = flag.Float64("growth", 0.5, "BenchmarkRestart's journals grow as this power of the runs")
)

func recordedFolder(b *testing.B) folder {
	if *recorded == "" {
		b.Fatal("give -recorded the work folder of a campaign on ext4")
	}
	return folder{b, *recorded}
}

func BenchmarkCookbook(b *testing.B) {
	f := recordedFolder(b)
	stored := number(f.words("sql", "SELECT count() FROM records WHERE kind = 1")...)
	race := f.run("sql", "SELECT min(id) FROM races WHERE status = 'confirmed' AND hidden_by = ''")
	for i, recipe := range cookbook() {
		b.Run(fmt.Sprintf("%d %.30s", i+1, recipe[1]), func(b *testing.B) {
			for b.Loop() {
				f.run("sql", strings.ReplaceAll(recipe[2], "'ID'", "'"+race+"'"))
			}
			b.ReportMetric(float64(stored), "accesses")
		})
	}
}

// A recording is what a real campaign's runs came to.
type recording struct {
	campaign *messages.Campaign
	entries  []bus.Entry
	runs     []*messages.RunAnalysed // with the coverage and the races that each was the first to find
}

func record(b *testing.B) (r recording) {
	store, ctx := recordedFolder(b).open(), b.Context()
	defer store.Close()
	campaigns := must(store.Bus.Campaigns(ctx))
	r.campaign = campaigns[len(campaigns)-1]
	var rows strings.Builder
	err := errors.Join(store.DB.Query(ctx, "SELECT run_id, records, accesses, arrayStringConcat(results, ' ') FROM "+
		"runs WHERE campaign = '"+r.campaign.Id+"' ORDER BY run_id", "TSV", &rows),
		store.Bus.Entries(ctx, 1, must(store.Bus.LastSequence(ctx)), func(e bus.Entry) error {
			if strings.Contains(e.Subject, r.campaign.Id) && e.GetMachineShared() == nil {
				r.entries = append(r.entries, e)
			}
			return nil
		}))
	if err != nil {
		b.Fatal(err)
	}
	byID := map[uint64]*messages.RunAnalysed{}
	for line := range strings.Lines(rows.String()) {
		var numbers []int64
		for word := range strings.FieldsSeq(line) {
			numbers = append(numbers, must(strconv.ParseInt(word, 10, 64)))
		}
		run := &messages.RunAnalysed{Run: &messages.RunFinished{Records: uint32(numbers[1])},
			Accesses: uint32(numbers[2]), Results: numbers[3:]}
		byID[uint64(numbers[0])], r.runs = run, append(r.runs, run)
	}
	for _, e := range r.entries {
		if grew := e.GetCoverageGrew(); grew != nil {
			run := byID[grew.RunId]
			run.Coverage = grew.Coverage
			run.Leads = &messages.Leads{Credits: []*messages.Credit{{Call: 3,
				Branches: uint32(len(grew.Coverage.Branches)), Aliases: uint32(len(grew.Coverage.Aliases))}}}
		} else if race := e.Race(); race != nil {
			byID[race.RunId].Races = append(byID[race.RunId].Races, race)
		}
	}
	return r
}

// simulation is workers whose VMs finish a run at each tick of a clock, if they have one, and whose checkers answer
// from a recording.
type simulation struct {
	recording
	answered, busy atomic.Int64
}

const simulatedRun = 200 * time.Millisecond

func take[M proto.Message](ctx context.Context, queue *bus.Queue, message M, handle func(M) error) {
	for ctx.Err() == nil {
		if deliveries, _ := queue.Take(1, 250*time.Millisecond); len(deliveries) > 0 {
			_ = deliveries.Handle(func() error { return errors.Join(deliveries[0].Decode(message), handle(message)) })
		}
	}
}

func (s *simulation) work(ctx context.Context, nats access.Service, name string, vms int) {
	joined, id := must(storage.Join(ctx, nats, bus.WorkerRole)), s.campaign.Id
	defer joined.Close()
	requests := must(joined.Queue(ctx, id, "executor", messages.Requested))
	anyway := context.WithoutCancel(ctx)
	var all sync.WaitGroup
	for vm := range vms {
		all.Go(func() {
			time.Sleep(simulatedRun * time.Duration(vm) / time.Duration(vms))
			pace := time.Tick(simulatedRun)
			take(ctx, requests, &messages.RunRequested{}, func(request *messages.RunRequested) error {
				<-pace
				s.busy.Add(1)
				run := &messages.RunFinished{
					Request: request, Outcome: messages.Outcome_OUTCOME_COMPLETE, FinishedAt: timestamppb.Now(),
				}
				_, finishErr := joined.Publish(anyway, id, messages.Finished, request.RunId, run)
				_, err := joined.Publish(anyway, id, messages.Analysed, request.RunId, s.answer(run))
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

// answer goes through the recording again and again. A checker would report a discovery only the first time.
func (s *simulation) answer(run *messages.RunFinished) *messages.RunAnalysed {
	n := int(s.answered.Add(1) - 1)
	old := s.runs[n%len(s.runs)]
	run.Records = old.Run.Records
	answer := &messages.RunAnalysed{Run: run, Accesses: old.Accesses,
		Results: make([]int64, len(run.Request.Program.Calls)), Trial: run.Request.Trial}
	if copy(answer.Results, old.Results); n < len(s.runs) {
		answer.Coverage, answer.Races, answer.Leads = old.Coverage, old.Races, old.Leads
	}
	return answer
}

func BenchmarkSimulatedVMs(b *testing.B) {
	r := record(b)
	for _, vms := range []int{200, 1000} {
		b.Run(fmt.Sprint(vms), func(b *testing.B) { simulate(b, &simulation{recording: r}, vms) })
	}
}

func simulate(b *testing.B, s *simulation, vms int) {
	const warmUp, measured, vmsAWorker = 30 * time.Second, 30 * time.Second, 50
	store := folder{b, b.TempDir()}.open()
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
	early := s.busy.Load()
	time.Sleep(measured)
	runs := s.busy.Load() - early
	leave()
	workers.Wait()
	if end(); <-ended != nil {
		b.Fatal("the campaign failed")
	}
	var stored strings.Builder
	if err := store.DB.Query(b.Context(), "SELECT count() FROM runs", "TSV", &stored); err != nil ||
		stored.String() != fmt.Sprintln(s.busy.Load()) {
		b.Errorf("of %d runs, %s are stored: %v", s.busy.Load(), &stored, err)
	}
	b.ReportMetric(float64(early)/warmUp.Seconds(), "first-runs/s")
	b.ReportMetric(float64(runs)/measured.Seconds(), "runs/s")
	b.ReportMetric(100*float64(runs)*simulatedRun.Seconds()/measured.Seconds()/float64(vms), "%busy")
}

// renamed returns an event as another part of the kernel would have caused it, many runs later.
func renamed(event *messages.Event, round, runs uint64) *messages.Event {
	event = proto.CloneOf(event)
	name := func(id *string) { *id = messages.ID(*id, fmt.Sprint(round)) }
	if race := event.Race(); race != nil {
		race.RunId += round * runs
		name(&race.Id)
		name(&race.Finding)
	}
	if trial := event.GetOrderForced(); trial != nil {
		trial.CollisionRunId += round * runs
		name(&trial.Race)
	}
	for _, p := range event.GetConfirmationTried().GetPredictions() {
		p.RunId += round * runs
		name(&p.Race)
	}
	if grew := event.GetCoverageGrew(); grew != nil {
		grew.RunId += round * runs
		for _, elements := range [][]uint64{grew.Coverage.Branches, grew.Coverage.Aliases} {
			for i := range elements {
				elements[i] += round << 32
			}
		}
	}
	if seed := event.GetSeedAdded(); seed != nil {
		extra := must(corpus.Import("", strings.NewReader(fmt.Sprintf(`1: truncate("a", %d)`, round))))
		seed.Program.Calls = append(seed.Program.Calls, extra.Programs[0].Calls...)
	}
	return event
}

// inflate fills a store as if the recorded campaign had gone on.
func (r recording) inflate(b *testing.B, store *storage.Store, runs uint64) (events int) {
	ctx, journals := b.Context(), map[string]*bus.Journal{}
	add := func(subject string, event *messages.Event) {
		if journals[subject] == nil {
			campaign, topic := messages.SplitSubject(subject)
			journals[subject] = store.Bus.Journal(campaign, topic, func(*messages.Event) { events++ })
		}
		if err := journals[subject].Append(ctx, event); err != nil {
			b.Fatal(err)
		}
	}
	rounds := uint64(math.Ceil(math.Pow(float64(runs)/float64(len(r.runs)), *growth)))
	add(r.entries[0].Subject, r.entries[0].Event)
	for round := range rounds {
		for _, e := range r.entries[1:] {
			if e.GetRunsReserved() == nil {
				add(e.Subject, renamed(e.Event, round, runs/rounds))
			}
		}
	}
	for limit := uint64(256); limit < runs+256; limit += 256 {
		add(r.entries[0].Subject, &messages.Event{Change: &messages.Event_RunsReserved{RunsReserved: &messages.RunsReserved{Limit: limit}}})
	}
	program := corpus.Start()[0]
	text := must(corpus.Format(program))
	for first := uint64(0); first < runs; first += 50_000 {
		rows := make([]db.Run, 50_000)
		for i := range rows {
			run := &messages.RunFinished{Request: &messages.RunRequested{RunId: first + uint64(i), Program: program}}
			rows[i] = db.Run{RunAnalysed: &messages.RunAnalysed{Run: run}, Program: text}
		}
		if err := store.DB.PutRuns(ctx, r.campaign, rows); err != nil {
			b.Fatal(err)
		}
	}
	return events
}

// BenchmarkRestart times a campaign of a million runs from its command to the end of its first new run,
// after the coordinator and both servers were killed.
func BenchmarkRestart(b *testing.B) {
	const runs = 1_000_000
	f, r := folder{b, b.TempDir()}, record(b)
	store := f.open()
	events, ctx := r.inflate(b, store, runs), b.Context()
	if err := store.CatchUpProjections(ctx); err != nil {
		b.Fatal(err)
	}
	// A coordinator would also shorten them, so these take a little longer to load than its own.
	for _, topic := range []messages.Topic{messages.SchedulerJournal, messages.MergerJournal, messages.LedgerJournal} {
		if err := store.Bus.Snapshot(ctx, r.campaign.Id, topic,
			func(events []*messages.Event) []*messages.Event { return events }); err != nil {
			b.Fatal(err)
		}
	}
	debug.FreeOSMemory()
	fuzz := start(b, f.words("fuzz", "--fs", "ext4", "--vms", "1")...)
	if id := fuzz.await(`campaign (\w+):`); id != r.campaign.Id {
		b.Fatal("the recorded campaign is not the one that `fsrace fuzz --fs ext4` runs")
	}
	fuzz.await(`[1-9]\.\d runs/s|0\.[1-9] runs/s`)
	var limit uint64
	fuzz.kill()
	if err := store.Bus.Journal(r.campaign.Id, messages.SchedulerJournal,
		func(e *messages.Event) { limit = max(limit, e.GetRunsReserved().GetLimit()) }).Restore(ctx); err != nil {
		b.Fatal(err)
	}
	for pid, name := range childrenOf(syscall.Getpid()) {
		if name == "exe" {
			_ = syscall.Kill(must(strconv.Atoi(pid)), syscall.SIGKILL)
		}
	}
	store.Close()
	time.Sleep(time.Second)

	began := time.Now()
	fuzz.again()
	time.Sleep(15 * time.Second) // in which no query takes a core from it
	first := fmt.Sprint("SELECT toUnixTimestamp64Milli(min(finished_at)) FROM runs WHERE run_id >= ", limit)
	eventually(b, "there is a new run", func() bool { return number(f.words("sql", first)...) > 0 })
	b.ReportMetric(time.UnixMilli(int64(number(f.words("sql", first)...))).Sub(began).Seconds(), "s/restart")
	b.ReportMetric(float64(events), "events")
	fuzz.kill()
}
