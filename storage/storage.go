// Package storage opens the store of campaigns: streams and journals in NATS
// JetStream, and tables in ClickHouse. Each is a work folder's own, or a server.
package storage

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/internal/access"
	"github.com/fsrace/fsrace/storage/internal/bus"
	"github.com/fsrace/fsrace/storage/internal/db"
	"github.com/fsrace/fsrace/storage/internal/engine"
	"github.com/fsrace/fsrace/storage/internal/helper"
	"github.com/fsrace/fsrace/storage/internal/outage"
)

type (
	// A Bus is the part of a Store that is in NATS, which is all that a worker has.
	Bus = bus.Bus
	// A Journal is a place in one permanent log.
	Journal = bus.Journal
	// A Prefix is a journal up to some place, read once for all the folds of a process.
	Prefix = bus.Prefix
	// An Entry is an event with its place among those of all journals.
	Entry = bus.Entry
	// A Queue is a durable consumer.
	Queue = bus.Queue
	// Deliveries are messages from a Queue that are handled together.
	Deliveries = bus.Deliveries
	// A Letter is one event of a run.
	Letter = bus.Letter
	// A Service says how to reach a server.
	Service = access.Service

	// A Run is what is stored of one, besides its trace.
	Run = db.Run
	// A Sorting is what a user's suppressions and verdicts make of one race.
	Sorting = db.Sorting
	// Totals are the counts of one campaign.
	Totals = db.Totals
	// A Gain is how many things of one kind a campaign found in one second.
	Gain = db.Gain
	// A FileCoverage counts the basic blocks of one source file.
	FileCoverage = db.FileCoverage
	// A LineCoverage counts the basic blocks that start on one source line.
	LineCoverage = db.LineCoverage
	// An Aside is a message that was set aside.
	Aside = db.Aside
)

// Errors that callers tell apart.
var (
	ErrNoWorkFolder = errors.New("no work folder")
	ErrLost         = errors.New("the work folder's servers ended")
	ErrBusy         = bus.ErrBusy
	ErrReadOnly     = errors.New("the work folder is read-only")
	ErrNotOurs      = helper.ErrNotOurs
	ErrBadSettings  = access.ErrBad
	ErrBadQuery     = db.ErrBadQuery
	ErrNoRetry      = bus.ErrNoRetry
	ErrOvertaken    = bus.ErrOvertaken
	ErrTraceGone    = bus.ErrTraceGone
)

// IsOutage reports whether NATS or ClickHouse is away or out of room, so that the
// same request may succeed later.
func IsOutage(err error) bool { return outage.Is(err) }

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

// Options say which store to open.
type Options struct {
	Dir      string
	Create   bool              // make the work folder if it is missing
	Damaged  bool              // open it even if it is damaged, as Rebuild needs
	Cache    string            // an absolute path, where the ClickHouse engine is kept
	Progress func(line string) // told of steps that take a while

	NATS, ClickHouse Service // one that has a URL takes the place of the work folder's own
	Reader           string  // a file of credentials for users' queries to that ClickHouse, if they have their own

	Format func(*messages.Program) ([]string, error) // gives seeds their text in SQL
}

// Embedded reports whether the work folder's own servers are needed.
func (o Options) Embedded() bool { return o.NATS.URL == "" || o.ClickHouse.URL == "" }

// A Store is an open work folder. Any number of processes may have one open.
type Store struct {
	*bus.Bus
	*db.DB
	options Options
	dir     string
	copy    string        // a temporary one of the folder's store, which is served if that is read-only
	lease   *helper.Lease // nil if both servers are external
}

// A request to a server on this machine is never lost, only slow. One to a
// cluster is lost with a node, and the sooner it is made again the better.
const localPatience, remotePatience = time.Minute, 5 * time.Second

// openLimit outlasts the helper's own limit on its start, so it is met only if a process hangs or is stopped.
const openLimit = 3 * time.Minute

// Open connects to the servers, and first starts the work folder's own if need be.
// It fails with ErrDamaged if something that they had stored is lost.
func Open(ctx context.Context, o Options) (_ *Store, err error) {
	s := &Store{options: o}
	if s.dir, err = filepath.Abs(o.Dir); err != nil {
		return nil, err
	}
	if err := Prepare(o); err != nil {
		return nil, err
	}
	var library string
	if o.Embedded() {
		library, err = engine.Fetch(ctx, o.Cache, o.Progress)
		if err != nil {
			return nil, err
		}
	}
	// A deadline would take the place of each request's own, shorter one.
	limited, cancel := context.WithCancel(ctx)
	defer cancel()
	defer time.AfterFunc(openLimit, cancel).Stop()
	if err := s.open(limited, library); err != nil {
		s.Close()
		if limited.Err() != nil && ctx.Err() == nil {
			return nil, fmt.Errorf("the store had not opened after %v: a server, or another fsrace that uses %s, hangs or "+
				"is stopped; end it, and try again", openLimit, s.dir)
		}
		return nil, err
	}
	return s, nil
}

func (s *Store) open(ctx context.Context, library string) error {
	if s.options.Embedded() {
		if err := s.attach(ctx, library); err != nil {
			return err
		}
	}
	if err := s.connect(ctx); err != nil {
		return err
	}
	if s.ReadOnly() {
		if err := s.freeze(ctx); err != nil {
			return err
		}
	}
	if s.options.Damaged {
		return nil
	}
	return s.refuseDamage(ctx)
}

func (s *Store) attach(ctx context.Context, library string) (err error) {
	if helper.NeedsCopy(s.private("")) {
		if s.options.Create {
			return s.readOnlyError()
		}
		s.copy, err = helper.Copy(s.private(""))
		if err != nil {
			return err
		}
	}
	s.lease, err = helper.Attach(ctx, s.private(""), library)
	return err
}

// Join connects to NATS alone, and needs no work folder.
func Join(ctx context.Context, nats Service, role Role) (*Bus, error) {
	endpoint, err := resolveNATS(nats)
	if err != nil {
		return nil, err
	}
	if err := role.Admit(endpoint.Credentials); err != nil {
		return nil, err
	}
	return bus.Connect(ctx, endpoint, remotePatience)
}

func resolveNATS(s Service) (access.Endpoint, error) { return s.Resolve("nats", "nats", "tls") }

func resolveClickHouse(s Service) (access.Endpoint, error) {
	return s.Resolve("clickhouse", "http", "https")
}

func (s *Store) private(name string) string {
	return filepath.Join(cmp.Or(s.copy, filepath.Join(s.dir, "store")), name)
}

// connect takes turns with the folder's other users at making the schema. Hosts
// cannot, and so each of its steps can be run twice.
func (s *Store) connect(ctx context.Context) (err error) {
	if unix.Access(s.private(""), unix.W_OK) == nil {
		schema := flock.New(s.private("schema.lock"))
		if _, err := schema.TryLockContext(ctx, 10*time.Millisecond); err != nil {
			return err
		}
		defer schema.Close()
	}
	if s.DB, err = s.openDB(ctx); err != nil {
		return err
	}
	s.Bus, err = s.openBus(ctx)
	return err
}

func (s *Store) openDB(ctx context.Context) (*db.DB, error) {
	if s.options.ClickHouse.URL != "" {
		endpoint, err := resolveClickHouse(s.options.ClickHouse)
		if err != nil {
			return nil, err
		}
		reader := endpoint.Credentials
		if s.options.Reader != "" {
			if reader, err = access.ReadCredentials(s.options.Reader); err != nil {
				return nil, err
			}
		}
		return db.Open(ctx, endpoint, reader)
	}
	own := s.lease.ClickHouse
	endpoint, err := resolveClickHouse(Service{URL: own.HTTP})
	if err != nil {
		return nil, err
	}
	endpoint.Credentials = access.Credentials{User: string(helper.Writer), Secret: own.WriterPassword}
	return db.Open(ctx, endpoint, access.Credentials{User: string(helper.Reader), Secret: own.ReaderPassword})
}

func (s *Store) openBus(ctx context.Context) (*bus.Bus, error) {
	if s.options.NATS.URL != "" {
		return Join(ctx, s.options.NATS, OwnerRole)
	}
	endpoint, err := resolveNATS(Service{URL: s.lease.NATS})
	if err != nil {
		return nil, err
	}
	endpoint.Secret = s.lease.NATSToken
	return bus.Connect(ctx, endpoint, localPatience)
}

// Lost reports whether the store is gone for good. An external server may come
// back, but the work folder's own would do so on other ports.
func (s *Store) Lost() bool { return s.Bus.Lost() || s.lease != nil && !s.lease.Served() }

// ServerTime is the processor time that the work folder's own servers have used.
func (s *Store) ServerTime() time.Duration {
	if s.lease == nil {
		return 0
	}
	return s.lease.ProcessorTime()
}

// Watch returns a context that ends with the cause ErrLost when the store is lost.
func (s *Store) Watch(ctx context.Context) (context.Context, context.CancelFunc) {
	ctx, cancel := context.WithCancelCause(ctx)
	go func() {
		for ctx.Err() == nil && !s.Lost() {
			time.Sleep(250 * time.Millisecond)
		}
		cancel(ErrLost)
	}()
	return ctx, func() { cancel(nil) }
}

// Close disconnects. The work folder's servers end after their last client.
func (s *Store) Close() {
	if s.Bus != nil {
		s.Bus.Close()
	}
	if s.DB != nil {
		s.DB.Close()
	}
	if s.lease != nil {
		s.lease.Close()
	}
	helper.HandBack(s.private(""))
}
