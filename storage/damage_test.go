package storage_test

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func verdict(note string) *messages.Event {
	triage := &messages.Triage{Id: "race", Verdict: "bug", Note: note}
	return &messages.Event{Change: &messages.Event_Triaged{Triaged: triage}}
}

func judge(t *testing.T, store *storage.Store, note string) {
	t.Helper()
	check(t, store.Bus.Record(t.Context(), messages.EveryCampaign, messages.TriageJournal, verdict(note)))
}

func expectVerdicts(t *testing.T, store *storage.Store, want ...string) {
	t.Helper()
	var notes []string
	note := func(event *messages.Event) { notes = append(notes, event.GetTriaged().GetNote()) }
	check(t, store.Bus.Journal(messages.EveryCampaign, messages.TriageJournal, note).CatchUp(t.Context()))
	if !slices.Equal(notes, want) {
		t.Errorf("the verdicts are %.20q, want %q", notes, want)
	}
}

func ignore(*messages.Event) {}

func crash(id int, console string) *messages.Event {
	crashed := &messages.Crash{Id: fmt.Sprint(id), Console: console}
	return &messages.Event{Change: &messages.Event_KernelCrashed{KernelCrashed: crashed}}
}

// everything counts what fill stores, which is whole.
const (
	everything = "SELECT (SELECT count() FROM campaigns), (SELECT count() FROM crashes), (SELECT count() FROM runs)"
	whole      = "1\t20\t1"
)

// fill stores a small campaign. Its journals end with a reservation up to 512, and a verdict.
func fill(t *testing.T, store *storage.Store) { fillWithConsoles(t, store, "short") }

func fillWithConsoles(t *testing.T, store *storage.Store, console string) {
	ctx := t.Context()
	identity := &messages.Campaign{Id: campaign}
	scheduler := store.Bus.Journal(campaign, messages.SchedulerJournal, ignore)
	ledger := store.Bus.Journal(campaign, messages.LedgerJournal, ignore)
	started := &messages.Event{Change: &messages.Event_CampaignStarted{CampaignStarted: identity}}
	check(t, scheduler.Append(ctx, started, reserved(256)))
	for id := range 20 {
		check(t, ledger.Append(ctx, crash(id, console)))
	}
	check(t, scheduler.Append(ctx, reserved(512)))
	judge(t, store, "first")
	check(t, store.CatchUpProjections(ctx), storeTrace(t, store, 1, noise(1000), false))
}

// parts returns the folders of those of a table that meet a condition.
func parts(t *testing.T, store *storage.Store, table, condition string) []string {
	var out strings.Builder
	query := "SELECT path FROM system.parts WHERE table = '" + table + "' AND " + condition
	check(t, store.DB.Query(t.Context(), query, "TSVRaw", &out))
	return strings.Fields(out.String())
}

func streamFile(dir, stream, name string) string {
	return filepath.Join(dir, "store/nats/jetstream/$G/streams", stream, name)
}

func journalBlock(dir string, n int) string {
	return streamFile(dir, "FSRACE_JOURNALS", fmt.Sprint("msgs/", n, ".blk"))
}

// change gives a file what edit makes of its bytes.
func change(t *testing.T, name string, edit func([]byte) []byte) {
	t.Helper()
	data, err := os.ReadFile(name)
	check(t, err, os.WriteFile(name, edit(data), 0o600))
}

func halve(data []byte) []byte   { return data[:len(data)/2] }
func cutTail(data []byte) []byte { return data[:len(data)-100] }

func flipBit(data []byte) []byte {
	data[len(data)/2] ^= 1
	return data
}

func expectDamage(t *testing.T, dir string, phrases ...string) {
	t.Helper()
	store, err := storage.Open(t.Context(), options(t, dir))
	if err == nil {
		store.Close()
	}
	expectError(t, err, append(phrases, storage.ErrDamaged.Error())...)
}

func rebuild(t *testing.T, dir string, acceptLoss bool) error {
	o := options(t, dir)
	o.Damaged = true
	store := openWith(t, o)
	defer store.Close()
	_, err := store.Rebuild(t.Context(), acceptLoss)
	return err
}

// goOn accepts a loss that rebuild alone must refuse.
func goOn(t *testing.T, dir string) *storage.Store {
	t.Helper()
	if err := rebuild(t, dir, false); !errors.Is(err, storage.ErrDamaged) {
		t.Fatalf("a rebuild gives %v", err)
	}
	check(t, rebuild(t, dir, true))
	return open(t, dir)
}

func TestDamagedJournalsAreNamedAndTakeNothingElseWithThem(t *testing.T) {
	original := t.TempDir()
	store := open(t, original)
	fillWithConsoles(t, store, strings.Repeat("x", 600_000)) // more than one file holds
	store.Close()
	for name, test := range map[string]struct {
		damage func(t *testing.T, dir string)
		says   string
	}{
		"the tail is cut": {func(t *testing.T, dir string) {
			change(t, journalBlock(dir, 2), cutTail)
		}, "lost 2 events, with 1 verdict\n"},
		"the first file is cut": {func(t *testing.T, dir string) {
			change(t, journalBlock(dir, 1), halve)
		}, "lost 7 events\n"},
		"a bit is flipped": {func(t *testing.T, dir string) {
			change(t, journalBlock(dir, 1), flipBit)
		}, "lost 7 events\n"},
		"the first file is gone": {func(t *testing.T, dir string) {
			check(t, os.Remove(journalBlock(dir, 1)))
		}, "lost 15 events\n"},
		"all are gone": {func(t *testing.T, dir string) {
			check(t, os.RemoveAll(dir+"/store/nats"))
		}, "lost 24 events, with 1 verdict\n"},
		"the tail is cut and there is no mark": {func(t *testing.T, dir string) {
			check(t, os.Remove(dir+"/store/journals.synced"))
			change(t, journalBlock(dir, 2), cutTail)
		}, "lost 2 events\n"},
	} {
		t.Run(name, func(t *testing.T) {
			dir := filepath.Join(t.TempDir(), "work")
			run(t, "cp", "-a", original, dir)
			test.damage(t, dir)
			expectDamage(t, dir, test.says, "rebuild --accept-loss")
			store := goOn(t, dir)
			expect(t, store, everything, whole)

			var limit uint64
			reserve := func(event *messages.Event) { limit = max(limit, event.GetRunsReserved().GetLimit()) }
			check(t, store.Bus.Journal(campaign, messages.SchedulerJournal, reserve).Restore(t.Context()))
			if limit < 512 {
				t.Errorf("the run ids from %d on would be used again", limit)
			}
			check(t, store.Bus.Record(t.Context(), campaign, messages.LedgerJournal, crash(20, "")),
				store.CatchUpProjections(t.Context()))
			expect(t, store, "SELECT count() FROM crashes", "21")
		})
	}
}

func TestSnapshotsRestoreWhatTheJournalsHaveLost(t *testing.T) {
	ctx := t.Context()
	dir := t.TempDir()
	store := open(t, dir)
	fill(t, store)
	for _, topic := range []messages.Topic{messages.SchedulerJournal, messages.LedgerJournal} {
		check(t, store.Bus.Snapshot(ctx, campaign, topic, slices.Clone))
	}
	store.Close()
	check(t, os.Remove(journalBlock(dir, 1)))

	store = goOn(t, dir)
	crashes := 0
	ledger := store.Bus.Journal(campaign, messages.LedgerJournal, func(*messages.Event) { crashes++ })
	check(t, ledger.Restore(ctx), ledger.Append(ctx, crash(20, "")))
	if campaigns, err := store.Bus.Campaigns(ctx); len(campaigns) != 1 || crashes != 21 {
		t.Errorf("there are %d campaigns and %d crashes: %v", len(campaigns), crashes, err)
	}
}

func TestARebuildFromOtherJournalsTakesNothingAway(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	fill(t, store)
	store.Close()
	check(t, os.RemoveAll(dir+"/store/nats"), os.Remove(dir+"/store/journals.synced"))
	check(t, rebuild(t, dir, false))
	expect(t, open(t, dir), everything, whole)
}

func TestDamagedPartsAreNamedAndRestoredWhereTheyCanBe(t *testing.T) {
	original := t.TempDir()
	store := open(t, original)
	fill(t, store)
	paths := map[string]string{}
	for _, table := range []string{"crash_log", "finding_log", "traces", "run_log", "goose_db_version"} {
		paths[table] = strings.TrimPrefix(parts(t, store, table, "active")[0], original)
	}
	store.Close()
	copied := func(t *testing.T) string {
		dir := filepath.Join(t.TempDir(), "work")
		run(t, "cp", "-a", original, dir)
		return dir
	}
	restored := func(t *testing.T, dir string) {
		check(t, rebuild(t, dir, false))
		expect(t, open(t, dir), everything, whole)
	}
	t.Run("a projection's is cut", func(t *testing.T) {
		dir := copied(t)
		change(t, dir+paths["crash_log"]+"data.bin", halve)
		change(t, dir+paths["finding_log"]+"data.bin", halve)
		expectDamage(t, dir, "crash_log", "finding_log", "`fsrace rebuild` restores")
		restored(t, dir)
	})
	t.Run("the runs' is detached", func(t *testing.T) {
		dir := copied(t)
		table, part := filepath.Split(filepath.Clean(dir + paths["run_log"]))
		check(t, os.Rename(table+part, table+"detached/"+part))
		expectDamage(t, dir, "run_log, which holds runs", part)
		restored(t, dir)
	})
	t.Run("the runs' is gone", func(t *testing.T) {
		dir := copied(t)
		check(t, os.RemoveAll(dir+paths["run_log"]))
		expectDamage(t, dir, "run_log, which holds runs", "--accept-loss")
		expect(t, goOn(t, dir), everything, "1\t20\t0")
	})
	t.Run("a trace's has a bit flipped", func(t *testing.T) {
		dir := copied(t)
		change(t, dir+paths["traces"]+"data.bin", flipBit)
		expect(t, goOn(t, dir), "SELECT count() FROM records", "0")
	})
	t.Run("a trace's is gone while none is loaded", func(t *testing.T) {
		dir := copied(t)
		o := options(t, dir)
		o.WithoutTraces = true
		for _, isGone := range []bool{false, true} {
			if isGone {
				check(t, os.RemoveAll(dir+paths["traces"]))
			}
			store := openWith(t, o)
			expect(t, store, "SELECT count() FROM system.parts WHERE table = 'traces'", "0")
			store.Close()
		}
		expectDamage(t, dir, "the table traces")
	})
	t.Run("the migrations' is cut", func(t *testing.T) {
		dir := copied(t)
		change(t, dir+paths["goose_db_version"]+"data.bin", halve)
		expect(t, open(t, dir), everything, whole)
	})
}

// A power cut may leave any of this of the files that are not synced.
func TestLosingWhatWasNotAcknowledgedIsNoDamage(t *testing.T) {
	ctx := t.Context()
	dir := t.TempDir()
	handOver := func(store *storage.Store, queue string, run uint64) {
		t.Helper()
		q, err := store.Bus.Queue(ctx, campaign, queue, messages.Finished)
		check(t, err)
		_, err = store.Bus.Publish(ctx, campaign, messages.Finished, run, &messages.RunFinished{})
		check(t, err)
		got, err := q.Take(10, 10*time.Second)
		check(t, err)
		if len(got) == 0 {
			t.Fatalf("run %d does not reach the queue %s", run, queue)
		}
		check(t, got.Handle(func() error { return nil }))
	}
	store := open(t, dir)
	fill(t, store)
	queues := []string{"ahead", "stateless", "garbled", "unset"}
	for i, queue := range queues {
		handOver(store, queue, uint64(i))
	}
	store.Close()
	store = open(t, dir)
	check(t, unix.Kill(serverPID(t, dir), unix.SIGKILL))
	store.Close()

	queueFile := func(queue, name string) string {
		return streamFile(dir, "FSRACE_RUNS", "obs/"+queue+"-"+campaign+"/"+name)
	}
	check(t, os.RemoveAll(streamFile(dir, "FSRACE_RUNS", "msgs")))
	check(t, os.Truncate(queueFile("stateless", "o.dat"), 0), os.Truncate(queueFile("unset", "meta.inf"), 0))
	change(t, queueFile("garbled", "o.dat"), func(data []byte) []byte { return make([]byte, len(data)) })
	change(t, journalBlock(dir, 1), func(data []byte) []byte { return append(data, data[:40]...) }) // half an event

	store = open(t, dir)
	expectVerdicts(t, store, "first")
	for i, queue := range queues {
		handOver(store, queue, uint64(10+i))
	}
}
