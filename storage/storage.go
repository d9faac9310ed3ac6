// Package storage opens the store of campaigns: streams and journals in NATS
// JetStream, and tables in ClickHouse. Each is a work folder's own, or a server.
package storage

import (
	"context"
	"errors"
	"fmt"
	"path/filepath"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/storage/internal/embedded"
	"github.com/fsrace/fsrace/storage/internal/engine"
)

// Errors that callers tell apart.
var (
	ErrNoWorkFolder = errors.New("no work folder")
	ErrLost         = errors.New("the work folder's servers ended")
	ErrReadOnly     = errors.New("the work folder is read-only")
	ErrNotOurs      = embedded.ErrNotOurs
)

// Options say which store to open.
type Options struct {
	Dir           string
	Create        bool              // make the work folder if it is missing
	Damaged       bool              // open it even if it is damaged, as Rebuild needs
	WithoutTraces bool              // no trace is to be read or written, so that it opens sooner
	Cache         string            // an absolute path, where the ClickHouse engine is kept
	Progress      func(line string) // told of steps that take a while

	// One that has a URL takes the place of the work folder's own.
	NATS, ClickHouse access.Service
	// A file of credentials for users' queries to that ClickHouse, if they have their own.
	Reader string
	// One of that ClickHouse's, which is to hold the traces.
	Cluster string

	Format func(*messages.Program) ([]string, error) // gives seeds their text in SQL
}

// Embedded reports whether the work folder's own servers are needed.
func (o Options) Embedded() bool { return o.NATS.URL == "" || o.ClickHouse.URL == "" }

// A Store is an open work folder. Any number of processes may have one open.
type Store struct {
	Bus *bus.Bus
	DB  *db.DB

	options Options
	dir     string
	copy    string          // a temporary one of the folder's store, which is served if that is read-only
	lease   *embedded.Lease // nil if both servers are external
}

// openLimit outlasts the server process's own limit on its start, so it is met only if a process
// hangs or is stopped.
const openLimit = 3 * time.Minute

// Open connects to the servers, and first starts the work folder's own if need be.
// It fails with ErrDamaged if something that they had stored is lost.
func Open(ctx context.Context, o Options) (_ *Store, err error) {
	s := &Store{options: o}
	s.dir, err = filepath.Abs(o.Dir)
	if err != nil {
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
			return nil, fmt.Errorf("the store had not opened after %v: a server, or another fsrace that uses %s, "+
				"hangs or is stopped; end it, and try again", openLimit, s.dir)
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

// Lost reports whether the store is gone for good. An external server may come
// back, but the work folder's own would do so on other ports.
func (s *Store) Lost() bool { return s.Bus.Lost() || s.lease != nil && !s.lease.Served() }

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
	embedded.HandBack(s.private(""))
}
