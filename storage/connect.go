package storage

import (
	"context"
	"time"

	"github.com/gofrs/flock"
	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/storage/internal/embedded"
)

// A request to a server on this machine is never lost, only slow. One to a
// cluster is lost with a node, and the sooner it is made again the better.
const localTimeout, remoteTimeout = time.Minute, 5 * time.Second

// Join connects to NATS alone, and needs no work folder.
func Join(ctx context.Context, nats access.Service, role bus.Role) (*bus.Bus, error) {
	endpoint, err := resolveNATS(nats)
	if err != nil {
		return nil, err
	}
	if err := role.Admit(endpoint.Credentials); err != nil {
		return nil, err
	}
	return bus.Connect(ctx, endpoint, remoteTimeout)
}

// JoinDB connects a worker to ClickHouse, where it only adds traces.
func JoinDB(ctx context.Context, clickhouse access.Service) (*db.DB, error) {
	endpoint, err := resolveClickHouse(clickhouse)
	if err != nil {
		return nil, err
	}
	return db.Join(ctx, endpoint)
}

func resolveNATS(s access.Service) (access.Endpoint, error) { return s.Resolve("nats", "nats", "tls") }

func resolveClickHouse(s access.Service) (access.Endpoint, error) {
	return s.Resolve("clickhouse", "http", "https")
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
	s.DB, err = s.openDB(ctx)
	if err != nil {
		return err
	}
	s.Bus, err = s.openBus(ctx)
	return err
}

func (s *Store) openDB(ctx context.Context) (*db.DB, error) {
	if s.options.ClickHouse.URL != "" {
		return s.openExternalDB(ctx)
	}
	own := s.lease.ClickHouse
	endpoint, err := resolveClickHouse(access.Service{URL: own.HTTP})
	if err != nil {
		return nil, err
	}
	endpoint.Credentials = access.Credentials{User: string(embedded.Writer), Secret: own.WriterPassword}
	reader := access.Credentials{User: string(embedded.Reader), Secret: own.ReaderPassword}
	return db.Open(ctx, endpoint, db.Options{Reader: reader, WithoutTraces: s.options.WithoutTraces})
}

func (s *Store) openExternalDB(ctx context.Context) (*db.DB, error) {
	endpoint, err := resolveClickHouse(s.options.ClickHouse)
	if err != nil {
		return nil, err
	}
	reader := endpoint.Credentials
	if s.options.Reader != "" {
		reader, err = access.ReadCredentials(s.options.Reader)
		if err != nil {
			return nil, err
		}
	}
	return db.Open(ctx, endpoint, db.Options{Reader: reader, Cluster: s.options.Cluster})
}

func (s *Store) openBus(ctx context.Context) (*bus.Bus, error) {
	if s.options.NATS.URL != "" {
		return Join(ctx, s.options.NATS, bus.OwnerRole)
	}
	endpoint, err := resolveNATS(access.Service{URL: s.lease.NATS})
	if err != nil {
		return nil, err
	}
	endpoint.Secret = s.lease.NATSToken
	return bus.Connect(ctx, endpoint, localTimeout)
}
