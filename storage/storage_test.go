package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"math/rand/v2"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"os/signal"
	"strconv"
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
	openIfAsked()
	os.Exit(m.Run())
}

const campaign = "0123456789ab"

func check(t *testing.T, errs ...error) {
	t.Helper()
	if err := errors.Join(errs...); err != nil {
		t.Fatal(err)
	}
}

func options(t *testing.T, dir string) storage.Options {
	cache, err := vmhost.DefaultCache()
	check(t, err)
	return storage.Options{Dir: dir, Create: true, Cache: cache, Progress: func(string) {}}
}

func open(t *testing.T, dir string) *storage.Store { return openWith(t, options(t, dir)) }

func openWith(t *testing.T, o storage.Options) *storage.Store {
	t.Helper()
	store, err := storage.Open(t.Context(), o)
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

func expectError(t *testing.T, err error, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if err == nil || !strings.Contains(err.Error(), phrase) {
			t.Fatalf("got %v, want an error with %q", err, phrase)
		}
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(10 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatal("still waiting until", what)
		}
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

// An impatient writer takes a little of a result, and then no more.
type impatient struct{}

func (impatient) Write([]byte) (int, error) { return 0, io.ErrClosedPipe }

func TestAnAbandonedQueryHarmsNothing(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	expectError(t, store.Query(t.Context(), "SELECT * FROM numbers(1e9)", "TSV", impatient{}), "cut short")
	// Whether the engine's next write raises this signal is a matter of timing. It is raised in the thread that writes.
	helper := helperOf(t, dir)
	threads, err := os.ReadDir(fmt.Sprint("/proc/", helper, "/task"))
	check(t, err)
	for _, thread := range threads {
		id, _ := strconv.Atoi(thread.Name())
		_ = syscall.Tgkill(helper, id, syscall.SIGPIPE) // it may have ended
	}
	expect(t, store, "SELECT count() FROM runs", "0")
}

func TestAnOldClickHouseIsRefusedBeforeItIsChanged(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	sql, err := store.ListenSQL(t.Context(), "127.0.0.1:0", "127.0.0.1:0")
	check(t, err)
	// No old server is at hand, so this one is asked for another version than its own.
	old := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		query, _ := io.ReadAll(r.In.Body)
		query = bytes.ReplaceAll(query, []byte("version()"), []byte("'24.8.14.39'"))
		r.SetURL(&url.URL{Scheme: "http", Host: sql.HTTP})
		r.Out.Body, r.Out.ContentLength = io.NopCloser(bytes.NewReader(query)), int64(len(query))
	}})
	defer old.Close()
	o := options(t, dir)
	o.ClickHouse = storage.Service{URL: old.URL + "/other", Credentials: sql.Writer}
	_, err = storage.Open(t.Context(), o)
	expectError(t, err, "version 24.8.14.39", "needs 25.8 or newer")
	if asWriter(t, store).Exec(t.Context(), "DROP DATABASE other") == nil {
		t.Error("the database was made")
	}
}

// An external server has none of the embedded engine's configuration.
func TestEveryTableHasItsOwnSettings(t *testing.T) {
	store := open(t, t.TempDir())
	const tables = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree' AND "
	for _, setting := range []string{"fsync_after_insert", "fsync_part_directory", "min_rows_to_fsync_after_merge"} {
		expect(t, store, tables+"engine_full NOT LIKE '%"+setting+" = 1%'", "")
	}
	expect(t, store, tables+`toUInt64OrZero(extract(engine_full, 'max_parts_in_total = (\\d+)')) >= 1e9`, "traces")
}
