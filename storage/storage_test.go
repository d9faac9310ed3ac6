package storage_test

import (
	"errors"
	"math/rand/v2"
	"os"
	"os/signal"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func TestMain(m *testing.M) {
	signal.Ignore(syscall.SIGXFSZ) // see withFilesUpTo
	storage.RunHelper()
	os.Exit(m.Run())
}

const campaign = "0123456789ab"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func open(t *testing.T, dir string) *storage.Store {
	cache, err := vmhost.DefaultCache()
	check(t, err)
	store, err := storage.Open(t.Context(), storage.Options{Dir: dir, Create: true, Cache: cache, Progress: func(string) {}})
	check(t, err)
	t.Cleanup(store.Close)
	return store
}

func expect(t *testing.T, store *storage.Store, query, want string) {
	t.Helper()
	var out strings.Builder
	if check(t, store.Query(t.Context(), query, "TSV", &out)); strings.TrimSpace(out.String()) != want {
		t.Errorf("%s gives %q, want %q", query, out.String(), want)
	}
}

func TestAJournalHasOneWriterAndOutlastsItsServers(t *testing.T) {
	dir, applied := t.TempDir(), 0
	count := func(*messages.Event) { applied++ }
	t.Run("write", func(t *testing.T) {
		first, second := open(t, dir).Journal(campaign, messages.LedgerJournal, count), open(t, dir).Journal(campaign, messages.LedgerJournal, count)
		check(t, first.Append(t.Context(), &messages.Event{}, &messages.Event{}))
		if err := second.Append(t.Context(), &messages.Event{}); !errors.Is(err, storage.ErrOvertaken) {
			t.Errorf("a second writer gets %v", err)
		}
	})
	if check(t, open(t, dir).Journal(campaign, messages.LedgerJournal, count).CatchUp(t.Context())); applied != 4 {
		t.Errorf("two events were applied %d times, by their writer and a later reader", applied)
	}
}

func TestTheFirstAttemptWinsAndFailedWorkComesAgain(t *testing.T) {
	store := open(t, t.TempDir())
	queue, err := store.Queue(t.Context(), campaign, "test", messages.Finished)
	check(t, err)
	for attempt := range uint32(2) {
		first, err := store.Publish(t.Context(), campaign, messages.Finished, 7, &messages.RunFinished{Records: attempt})
		if check(t, err); first != (attempt == 0) {
			t.Errorf("attempt %d is first: %v", attempt, first)
		}
	}
	for delivery, outcome := range []error{errors.New("failed"), nil} {
		got, err := queue.Fetch(1, 10*time.Second)
		if check(t, err); len(got) != 1 || got[0].Repeated() != (delivery > 0) || !errors.Is(got.Handle(func() error { return outcome }), outcome) {
			t.Fatalf("delivery %d is %v", delivery, got)
		}
	}
	if progress, err := queue.Progress(t.Context()); err != nil || progress.Backlog != 0 {
		t.Errorf("got %v, %v", progress, err)
	}
}

func noise(records int) trace.Trace {
	t := make(trace.Trace, records)
	_, _ = rand.NewChaCha8([32]byte{}).Read(t.Bytes())
	return t
}

func TestStoringTwiceStoresOnce(t *testing.T) {
	store := open(t, t.TempDir())
	stats := []*messages.SiteStat{{Pc: 1, Field: "it's.a\\field", Writes: true, Locks: []string{"a", "b (shared)"}, Count: 5}, {Pc: 2, Count: 1}}
	for _, run := range []uint64{1, 1, 2} {
		check(t, store.ArchiveTrace(t.Context(), campaign, run, noise(100), false), store.PutSiteStats(t.Context(), campaign, run, stats))
	}
	expect(t, store, "SELECT count() FROM records", "200")
	got, err := store.SiteStats(t.Context(), campaign, stats[0].Field)
	if check(t, err); len(got) != 1 || got[0].Count != 10 || strings.Join(got[0].Locks, "+") != "a+b (shared)" {
		t.Errorf("got %v", got)
	}
}

func TestTheBudgetTakesOldTracesAndNeverEvidence(t *testing.T) {
	store, big := open(t, t.TempDir()), noise(500_000) // 12 MB that do not compress
	for run := range uint64(4) {
		check(t, store.ArchiveTrace(t.Context(), campaign, 1000*run, big, run == 0))
	}
	const runs = "SELECT arraySort(groupUniqArray(run_id)) FROM records"
	check(t, store.KeepWithin(t.Context(), 10*store.Usage()))
	expect(t, store, runs, "[0,1000,2000,3000]")
	check(t, store.KeepWithin(t.Context(), 2*(store.Usage()-5<<20))) // half of a small budget is headroom
	expect(t, store, runs, "[0,2000,3000]")
	if err := store.KeepWithin(t.Context(), 1<<20); !errors.Is(err, storage.ErrOverBudget) {
		t.Errorf("got %v", err)
	}
	expect(t, store, runs, "[0]")
}

func TestAUsersQueryChangesNothing(t *testing.T) {
	store := open(t, t.TempDir())
	for _, query := range []string{"DROP TABLE records", "INSERT INTO sites (pc) VALUES (1)", "SELEKT 1"} {
		if err := store.Query(t.Context(), query, "TSV", &strings.Builder{}); !errors.Is(err, storage.ErrBadQuery) {
			t.Errorf("%s: got %v", query, err)
		}
	}
	expect(t, store, "SELECT count() FROM accesses", "0")
}
