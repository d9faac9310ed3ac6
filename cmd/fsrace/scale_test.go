package main

import (
	"flag"
	"fmt"
	"math"
	"os"
	"path/filepath"
	"runtime/debug"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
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

// A recording is the journals of a real campaign.
type recording struct {
	campaign *messages.Campaign
	entries  []bus.Entry
	runs     int
}

func record(b *testing.B) (r recording) {
	f, ctx := recordedFolder(b), b.Context()
	store := f.open()
	defer store.Close()
	campaigns := must(store.Bus.Campaigns(ctx))
	r.campaign = campaigns[len(campaigns)-1]
	r.runs = number(f.words("sql", "SELECT count() FROM runs WHERE campaign = '"+r.campaign.Id+"'")...)
	err := store.Bus.Entries(ctx, 1, must(store.Bus.LastSequence(ctx)), func(e bus.Entry) error {
		if strings.Contains(e.Subject, r.campaign.Id) && e.GetMachineShared() == nil {
			r.entries = append(r.entries, e)
		}
		return nil
	})
	if err != nil {
		b.Fatal(err)
	}
	return r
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
	rounds := uint64(math.Ceil(math.Pow(float64(runs)/float64(r.runs), *growth)))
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

// BenchmarkListing times `fsrace races` with ten times the findings, and with ten times the suppressions.
func BenchmarkListing(b *testing.B) {
	r := record(b)
	for _, times := range []float64{1, 10} {
		f := folder{b, b.TempDir()}
		store := f.open()
		r.inflate(b, store, uint64(math.Pow(times, 1 / *growth))*uint64(r.runs))
		if err := store.CatchUpProjections(b.Context()); err != nil {
			b.Fatal(err)
		}
		findings := number(f.words("sql", "SELECT count() FROM findings")...)
		for _, rules := range []int{100, 1000} {
			var text strings.Builder
			for i := range rules / 2 {
				fmt.Fprintf(&text, "race:ext4_*_%d\nfield:inode.*_%[1]d\n", i)
			}
			if err := os.WriteFile(filepath.Join(f.dir, "suppressions"), []byte(text.String()), 0o644); err != nil {
				b.Fatal(err)
			}
			b.Run(fmt.Sprintf("%d findings, %d suppressions", findings, rules), func(b *testing.B) {
				for b.Loop() {
					f.run("races")
				}
			})
		}
		store.Close()
	}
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
