package storage

import (
	"context"
	"fmt"
	"strings"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/internal/embedded"
	"github.com/fsrace/fsrace/storage/internal/gateway"
)

// NATSAccess says how each role reaches the work folder's NATS.
type NATSAccess struct{ Owner, Worker, Consumer access.Service }

// ListenNATS lets others reach the work folder's own NATS at an address, until
// ctx ends. It returns what they need, with the port that it got.
func (s *Store) ListenNATS(ctx context.Context, listen access.Listen) (NATSAccess, error) {
	if s.options.NATS.URL != "" {
		return NATSAccess{}, fmt.Errorf("%w: with --nats the work folder's own NATS is not used, "+
			"so connect to that server", access.ErrBad)
	}
	listener, secure, err := listen.Open()
	if err != nil {
		return NATSAccess{}, err
	}
	go gateway.Forward(ctx, listener, strings.TrimPrefix(s.lease.NATS, "nats://"), secure)
	scheme := "nats://"
	if secure != nil {
		scheme = "tls://"
	}
	service := func(account embedded.Account) access.Service {
		credentials := embedded.CredentialsFile(s.private(""), account)
		return access.Service{URL: scheme + listener.Addr().String(), Credentials: credentials}
	}
	return NATSAccess{service(embedded.NATS), service(embedded.Worker), service(embedded.Consumer)}, nil
}

// SQLAccess says how ClickHouse's own clients reach the work folder's engine.
type SQLAccess struct {
	HTTP, Native           string // addresses
	Reader, Writer, Worker string // files of credentials
}

// ListenSQL gives the work folder's own ClickHouse two addresses, until ctx ends.
func (s *Store) ListenSQL(ctx context.Context, http, native string) (a SQLAccess, err error) {
	if s.options.ClickHouse.URL != "" {
		return a, fmt.Errorf("%w: with --clickhouse the work folder's own engine is not used, "+
			"so connect to that server", access.ErrBad)
	}
	a.Reader = embedded.CredentialsFile(s.private(""), embedded.Reader)
	a.Writer = embedded.CredentialsFile(s.private(""), embedded.Writer)
	a.Worker = embedded.CredentialsFile(s.private(""), embedded.Worker)
	a.HTTP, err = forwardSQL(ctx, http, s.lease.ClickHouse.HTTP)
	if err != nil {
		return a, err
	}
	a.Native, err = forwardSQL(ctx, native, s.lease.ClickHouse.Native)
	return a, err
}

func forwardSQL(ctx context.Context, address, server string) (string, error) {
	if !access.IsLoopback(address) {
		return "", fmt.Errorf("%w: %q is no HOST:PORT on loopback. The embedded engine has no TLS, "+
			"so reach it through an SSH tunnel, or use a ClickHouse server with --clickhouse", access.ErrBad, address)
	}
	listener, _, err := access.Listen{Address: address}.Open()
	if err != nil {
		return "", err
	}
	go gateway.Forward(ctx, listener, server, nil)
	return listener.Addr().String(), nil
}
