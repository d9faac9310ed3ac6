// Package db is the ClickHouse schema, and all that writes or reads it.
package db

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"
	"net/http"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/pressly/goose/v3"

	"github.com/fsrace/fsrace/storage/internal/engine"
)

const database = "fsrace"

//go:embed migrations
var migrations embed.FS

// A DB is a connection to ClickHouse. It is safe for concurrent use.
type DB struct {
	conn     clickhouse.Conn
	bulk     clickhouse.Conn // over HTTP, which alone takes a block that is laid out already
	endpoint engine.Endpoint
}

// Open connects, and brings the schema up to date. The caller keeps two
// processes from doing so at once.
func Open(ctx context.Context, endpoint engine.Endpoint) (*DB, error) {
	options := func(database string) *clickhouse.Options {
		return &clickhouse.Options{
			Addr: []string{endpoint.Native}, Auth: clickhouse.Auth{Database: database, Username: "writer", Password: endpoint.WriterPassword},
			// An acknowledged insert must be in its table, not in the server's buffer.
			Settings: clickhouse.Settings{"async_insert": 0}, DialTimeout: time.Minute,
		}
	}
	bare := clickhouse.OpenDB(options(""))
	defer bare.Close()
	if _, err := bare.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+database); err != nil {
		return nil, fmt.Errorf("cannot reach ClickHouse: %w", err)
	}
	if err := migrate(ctx, options(database)); err != nil {
		return nil, err
	}
	overHTTP := options(database)
	overHTTP.Protocol, overHTTP.Addr = clickhouse.HTTP, []string{endpoint.HTTP}
	overHTTP.TransportFunc = func(t *http.Transport) (http.RoundTripper, error) {
		// No proxy, and no idle connection for the engine to wait on when it stops.
		t.Proxy, t.DisableKeepAlives = nil, true
		return t, nil
	}
	d := &DB{endpoint: endpoint}
	var errs [2]error
	d.conn, errs[0] = clickhouse.Open(options(database))
	d.bulk, errs[1] = clickhouse.Open(overHTTP)
	return d, errors.Join(errs[:]...)
}

func migrate(ctx context.Context, options *clickhouse.Options) error {
	conn := clickhouse.OpenDB(options)
	defer conn.Close()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, conn, files, goose.WithIsolateDDL(true))
	if err != nil {
		return err
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("cannot migrate the ClickHouse schema: %w", err)
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return errors.New("a newer fsrace has written this work folder: use that one, or another --workdir")
	}
	return err
}

// Close disconnects.
func (d *DB) Close() {
	d.conn.Close()
	d.bulk.Close()
}

// insert stores rows as one block. Each is a struct with a ch tag for every column.
func insert[Row any](ctx context.Context, d *DB, table string, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	batch, err := d.conn.PrepareBatch(ctx, "INSERT INTO "+table)
	if err == nil {
		defer batch.Close()
		for i := 0; err == nil && i < len(rows); i++ {
			err = batch.AppendStruct(&rows[i])
		}
	}
	if err == nil {
		err = batch.Send()
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", table, err)
	}
	return nil
}
