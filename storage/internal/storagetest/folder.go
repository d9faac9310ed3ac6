package storagetest

import (
	"encoding/json"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/storage/internal/embedded"
)

// Options make a work folder, with the engine from fsrace's usual cache.
func Options(t *testing.T, dir string) storage.Options {
	cache := os.Getenv("FSRACE_CACHE")
	if cache == "" {
		userCache, err := os.UserCacheDir()
		Check(t, err)
		cache = filepath.Join(userCache, "fsrace")
	}
	cache, err := filepath.Abs(cache)
	Check(t, err)
	return storage.Options{Dir: dir, Create: true, Cache: cache, Progress: func(string) {}}
}

// Open opens a work folder until the test ends.
func Open(t *testing.T, dir string) *storage.Store {
	t.Helper()
	return OpenWith(t, Options(t, dir))
}

// OpenWith opens a store until the test ends.
func OpenWith(t *testing.T, o storage.Options) *storage.Store {
	t.Helper()
	store, err := storage.Open(t.Context(), o)
	Check(t, err)
	t.Cleanup(store.Close)
	return store
}

// Expect compares the result of a user's query, as tab-separated values.
func Expect(t *testing.T, store *storage.Store, query, want string) {
	t.Helper()
	var out strings.Builder
	Check(t, store.DB.Query(t.Context(), query, "TSVRaw", &out))
	if strings.TrimSpace(out.String()) != want {
		t.Errorf("%s gives %q, want %q", query, out.String(), want)
	}
}

// StoreTrace stores a trace of Campaign, and the run that makes it count.
func StoreTrace(t *testing.T, store *storage.Store, run uint64, records trace.Trace, evidence bool) error {
	batch, err := store.DB.PutTraces(t.Context(), Campaign, db.Trace{Run: run, Records: records, Evidence: evidence})
	if err != nil {
		return err
	}
	return StoreRun(t, store, run, batch)
}

// StoreRun stores one of Campaign whose trace is in a batch.
func StoreRun(t *testing.T, store *storage.Store, run, batch uint64) error {
	finished := &messages.RunFinished{Request: &messages.RunRequested{RunId: run}, TraceBatch: batch}
	row := db.Run{RunAnalysed: &messages.RunAnalysed{Run: finished}}
	return store.DB.PutRuns(t.Context(), &messages.Campaign{Id: Campaign}, []db.Run{row})
}

// ExpectTraces checks that the stored trace of each run is Noise.
func ExpectTraces(t *testing.T, store *storage.Store, records int, runs ...uint64) {
	t.Helper()
	for _, run := range runs {
		got, err := store.DB.ArchivedTrace(t.Context(), Campaign, run)
		if err != nil || !slices.Equal(got, Noise(records)) {
			t.Errorf("run %d has %d of its %d records: %v", run, len(got), records, err)
		}
	}
}

// EvictOldest has the disk budget take one partition. It takes none while the last one is still being deleted.
func EvictOldest(t *testing.T, store *storage.Store) {
	traced := func() int {
		runs, err := store.DB.TracedRuns(t.Context(), Campaign)
		Check(t, err)
		return len(runs)
	}
	before := traced()
	Eventually(t, "a partition is gone", func() bool {
		_, err := store.DB.Evict(t.Context(), 1)
		Check(t, err)
		return traced() < before
	})
}

// AsWriter connects to a work folder's ClickHouse with all rights.
func AsWriter(t *testing.T, store *storage.Store) clickhouse.Conn {
	sql, err := store.ListenSQL(t.Context(), "127.0.0.1:0", "127.0.0.1:0")
	Check(t, err)
	writer, err := access.ReadCredentials(sql.Writer)
	Check(t, err)
	conn, err := clickhouse.Open(&clickhouse.Options{
		Addr: []string{sql.Native},
		Auth: clickhouse.Auth{Database: "fsrace", Username: writer.User, Password: writer.Secret},
	})
	Check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

// ServerPID returns the id of a work folder's server process.
func ServerPID(t *testing.T, dir string) int {
	var endpoint embedded.Endpoint
	text, err := os.ReadFile(filepath.Join(dir, "store", "endpoint.json"))
	Check(t, err, json.Unmarshal(text, &endpoint))
	return endpoint.PID
}

// ServerRuns reports whether a work folder has a server process.
func ServerRuns(dir string) bool {
	lock := flock.New(filepath.Join(dir, "store", "helper.lock"))
	defer lock.Close()
	free, _ := lock.TryRLock()
	return !free
}

// WithFilesUpTo fails every write of a work folder's servers that would make a file larger than a size,
// as a disk does that fills just then.
func WithFilesUpTo(t *testing.T, dir string, size uint64, do func()) {
	pid := ServerPID(t, dir)
	var usual unix.Rlimit
	Check(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &unix.Rlimit{Cur: size, Max: unix.RLIM_INFINITY}, &usual))
	do()
	Check(t, unix.Prlimit(pid, unix.RLIMIT_FSIZE, &usual, nil))
}
