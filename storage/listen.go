package storage

import (
	"context"
	"fmt"
	"strings"

	"github.com/fsrace/fsrace/storage/internal/access"
	"github.com/fsrace/fsrace/storage/internal/bus"
	"github.com/fsrace/fsrace/storage/internal/gateway"
	"github.com/fsrace/fsrace/storage/internal/helper"
)

type (
	// A Door is an address to listen on, with the files of its certificate if it has one.
	Door = access.Door
	// Credentials are a user and a password, or a token with no user.
	Credentials = access.Credentials
)

// IsLoopback reports whether a host, which may have a port, is this machine by definition.
func IsLoopback(host string) bool { return access.IsLoopback(host) }

// ReadCredentials reads a file whose one line is USER:PASSWORD or a token.
func ReadCredentials(name string) (Credentials, error) { return access.ReadCredentials(name) }

// A Role is what a connection to NATS may do.
type Role = bus.Role

// A consumer only reads. A worker also takes runs and hands in their results. Only the owner writes to a journal.
const (
	ConsumerRole = bus.Consumer
	WorkerRole   = bus.Worker
	OwnerRole    = bus.Owner
)

// NATSAccess says how each role reaches the work folder's NATS.
type NATSAccess struct{ Owner, Worker, Consumer Service }

// ListenNATS lets others reach the work folder's own NATS through a door, until
// ctx ends. It returns what they need, with the port that the door got.
func (s *Store) ListenNATS(ctx context.Context, door Door) (NATSAccess, error) {
	if s.options.NATS.URL != "" {
		return NATSAccess{}, fmt.Errorf("%w: with --nats the work folder's own NATS is not used, "+
			"so connect to that server", ErrBadSettings)
	}
	listener, secure, err := door.Open()
	if err != nil {
		return NATSAccess{}, err
	}
	go gateway.Forward(ctx, listener, strings.TrimPrefix(s.lease.NATS, "nats://"), secure)
	scheme := "nats://"
	if secure != nil {
		scheme = "tls://"
	}
	service := func(account helper.Account) Service {
		credentials := helper.CredentialsFile(s.private(""), account)
		return Service{URL: scheme + listener.Addr().String(), Credentials: credentials}
	}
	return NATSAccess{service(helper.NATS), service(helper.Worker), service(helper.Consumer)}, nil
}

// SQLAccess says how ClickHouse's own clients reach the work folder's engine.
type SQLAccess struct {
	HTTP, Native   string // addresses
	Reader, Writer string // files of credentials
}

// ListenSQL gives the work folder's own ClickHouse two addresses, until ctx ends.
func (s *Store) ListenSQL(ctx context.Context, http, native string) (a SQLAccess, err error) {
	if s.options.ClickHouse.URL != "" {
		return a, fmt.Errorf("%w: with --clickhouse the work folder's own engine is not used, so connect to that server", ErrBadSettings)
	}
	a.Reader, a.Writer = helper.CredentialsFile(s.private(""), helper.Reader), helper.CredentialsFile(s.private(""), helper.Writer)
	if a.HTTP, err = forwardSQL(ctx, http, s.lease.ClickHouse.HTTP); err == nil {
		a.Native, err = forwardSQL(ctx, native, s.lease.ClickHouse.Native)
	}
	return a, err
}

func forwardSQL(ctx context.Context, address, server string) (string, error) {
	if !IsLoopback(address) {
		return "", fmt.Errorf("%w: %q is no HOST:PORT on loopback. The embedded engine has no TLS, "+
			"so reach it through an SSH tunnel, or use a ClickHouse server with --clickhouse", ErrBadSettings, address)
	}
	listener, _, err := Door{Address: address}.Open()
	if err != nil {
		return "", err
	}
	go gateway.Forward(ctx, listener, server, nil)
	return listener.Addr().String(), nil
}
