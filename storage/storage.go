// Package storage opens a work folder: its streams and journals in NATS
// JetStream, and its tables in ClickHouse.
package storage

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"

	"github.com/fsrace/fsrace/storage/internal/bus"
	"github.com/fsrace/fsrace/storage/internal/db"
	"github.com/fsrace/fsrace/storage/internal/engine"
	"github.com/fsrace/fsrace/storage/internal/helper"
)

type (
	// A Journal is a place in one permanent log.
	Journal = bus.Journal
	// A Queue is a durable consumer.
	Queue = bus.Queue
	// Deliveries are messages from a Queue that are handled together.
	Deliveries = bus.Deliveries
	// A Sorting is what a user's suppressions and verdicts make of one race.
	Sorting = db.Sorting
)

// Errors that callers tell apart.
var (
	ErrNoWorkFolder = errors.New("no work folder")
	ErrBusy         = errors.New("this campaign is already running")
	ErrBadQuery     = db.ErrBadQuery
	ErrOvertaken    = bus.ErrOvertaken
	ErrTraceGone    = bus.ErrTraceGone
)

// RunHelper must come first in main, and in TestMain. A work folder's servers
// run in a second copy of the calling binary, and in that copy it does not return.
func RunHelper() { helper.Main() }

// HasEngine reports whether the ClickHouse engine is in a cache folder.
func HasEngine(cache string) bool {
	_, present := engine.Library(cache)
	return present
}

// FetchEngine puts the ClickHouse engine in a cache folder, unless it is there.
func FetchEngine(ctx context.Context, cache string, progress func(string)) error {
	_, err := engine.Fetch(ctx, cache, progress)
	return err
}

// Options say which work folder to open.
type Options struct {
	Dir      string
	Create   bool              // make it if it is missing
	Cache    string            // an absolute path, where the ClickHouse engine is kept
	Progress func(line string) // told of steps that take a while
}

// A Store is an open work folder. Any number of processes may have one open.
type Store struct {
	*bus.Bus
	*db.DB
	dir   string
	lease *helper.Lease
}

// marker tells a work folder from any other, and holds the version of its layout.
const (
	marker = "fsrace-workdir"
	layout = "1\n"
)

// Open starts the work folder's servers, or attaches to them.
func Open(ctx context.Context, o Options) (_ *Store, err error) {
	s := &Store{}
	if s.dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	if err := Prepare(o); err != nil {
		return nil, err
	}
	library, err := engine.Fetch(ctx, o.Cache, o.Progress)
	if err != nil {
		return nil, err
	}
	if s.lease, err = helper.Attach(ctx, s.private(""), library); err != nil {
		return nil, err
	}
	if err := s.connect(ctx); err != nil {
		s.Close()
		return nil, err
	}
	return s, nil
}

// Prepare does the part of Open that is quick: it checks the folder, or makes it.
func Prepare(o Options) error {
	name := filepath.Join(o.Dir, marker)
	version, err := os.ReadFile(name)
	switch {
	case err == nil && (string(version) == layout || len(version) == 0):
		return nil // if it is empty, another process is writing it
	case err == nil:
		return fmt.Errorf("%w that this fsrace can read at %s: a newer one wrote it", ErrNoWorkFolder, o.Dir)
	case !o.Create && errors.Is(err, fs.ErrNotExist):
		return fmt.Errorf("%w at %s: run `fsrace fuzz` first, or name yours with --workdir", ErrNoWorkFolder, o.Dir)
	case errors.Is(err, fs.ErrNotExist):
		err = errors.Join(os.MkdirAll(o.Dir, 0o755), os.WriteFile(name, []byte(layout), 0o644))
	}
	if err != nil {
		return fmt.Errorf("%w can be had at %s, so give another --workdir: %w", ErrNoWorkFolder, o.Dir, err)
	}
	return nil
}

func (s *Store) private(name string) string { return filepath.Join(s.dir, "store", name) }

func (s *Store) connect(ctx context.Context) (err error) {
	schema := flock.New(s.private("schema.lock"))
	if _, err := schema.TryLockContext(ctx, 10*time.Millisecond); err != nil {
		return err
	}
	defer schema.Close()
	if s.DB, err = db.Open(ctx, s.lease.ClickHouse); err != nil {
		return err
	}
	s.Bus, err = bus.Connect(ctx, s.lease.NATS, s.lease.NATSToken)
	return err
}

// Close disconnects. The servers end after their last client.
func (s *Store) Close() {
	if s.Bus != nil {
		s.Bus.Close()
	}
	if s.DB != nil {
		s.DB.Close()
	}
	s.lease.Close()
}

// Coordinate makes this process the one coordinator of a campaign, until it
// calls release or dies. Should that ever fail, the journals refuse a second writer.
func (s *Store) Coordinate(campaign string) (release func(), err error) {
	lock := flock.New(s.private("campaign-" + campaign + ".lock"))
	locked, err := lock.TryLock()
	if err != nil {
		return nil, err
	}
	if !locked {
		pid, _ := os.ReadFile(lock.Path())
		return nil, fmt.Errorf("%w in %s, as process %s: stop that one, or give this one another --workdir", ErrBusy, s.dir, pid)
	}
	return func() { lock.Close() }, os.WriteFile(lock.Path(), fmt.Append(nil, os.Getpid()), 0o600)
}
