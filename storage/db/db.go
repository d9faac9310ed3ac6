// Package db is the ClickHouse schema, and all that writes or reads it.
package db

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/outage"
)

const defaultDatabase = "fsrace"

// ClickHouse's error codes.
const unknownTable, unknownDatabase, noSuchPart, noDefinition = 60, 81, 232, 390

// An unknown user, a wrong password, a missing one, a missing grant, any of those, and no free session.
var refusedLogin = []int32{192, 193, 194, 497, 516, 700}

// A DB is a connection to ClickHouse. It is safe for concurrent use. It speaks
// HTTP, which alone takes a block that is laid out already and formats results.
type DB struct {
	conn      clickhouse.Conn
	transport *http.Transport
	protocol  clickhouse.Protocol
	server    url.URL
	database  string
	identity  string
	inspected atomic.Pointer[inspection] // nil for a server, which reports a failed write
	reader    access.Credentials
	columns   sync.Map // by table, or the driver would ask for them before each insert

	withoutTraces bool
	cluster       string // to which new traces go, if any
	replicas      []*DB  // that cluster's servers, which a worker does not need
}

var identifier = regexp.MustCompile(`^[A-Za-z_]\w*$`)

// Options are those of a database's owner.
type Options struct {
	Reader  access.Credentials // under which users' queries run
	Cluster string             // if one is named, the traces go there from now on
	// The caller reads and writes no trace. Then a work folder's are not loaded, or looked at for damage.
	WithoutTraces bool
}

// Open connects, and brings the schema up to date.
func Open(ctx context.Context, endpoint access.Endpoint, o Options) (*DB, error) {
	ready := func(d *DB, ctx context.Context, endpoint access.Endpoint) error {
		d.reader, d.withoutTraces = o.Reader, o.WithoutTraces
		if err := d.prepare(ctx, endpoint); err != nil {
			return err
		}
		return d.joinCluster(ctx, endpoint, o.Cluster)
	}
	return dial(ctx, endpoint, ready, "may write to the database %s, and read system.parts and system.detached_parts")
}

// Join connects a worker to a database that a coordinator has made. It fails as in an outage until that is so.
func Join(ctx context.Context, endpoint access.Endpoint) (*DB, error) {
	return dial(ctx, endpoint, (*DB).checkWorkersRights, "may add traces to the database %s, as `worker` may")
}

// A preparation makes a new connection fit for its role.
type preparation func(*DB, context.Context, access.Endpoint) error

// dial names some rights if it is refused.
func dial(ctx context.Context, endpoint access.Endpoint, ready preparation, rights string) (*DB, error) {
	database := cmp.Or(strings.Trim(endpoint.URLs[0].Path, "/"), defaultDatabase)
	if len(endpoint.URLs) > 1 || !identifier.MatchString(database) {
		return nil, fmt.Errorf("%w: give --clickhouse one URL, such as http://HOST:8123 or http://HOST:8123/DATABASE",
			access.ErrBad)
	}
	d := &DB{protocol: clickhouse.HTTP, server: serverURL(endpoint.URLs[0]), database: database}
	d.transport = &http.Transport{
		TLSClientConfig:     endpoint.TLS,
		DialContext:         (&net.Dialer{Timeout: 10 * time.Second}).DialContext,
		DisableCompression:  true,
		MaxIdleConnsPerHost: maxConnections,
		// The server closes an idle connection after ten seconds or more, and an insert must not meet that.
		IdleConnTimeout: 2 * time.Second,
	}
	if err := d.connect(ctx, endpoint, ready); err != nil {
		d.Close()
		return nil, d.refusal(err, fmt.Sprintf(rights, database))
	}
	return d, nil
}

var defaultPorts = map[string]string{"http": "8123", "https": "8443"}

// serverURL has a port and no path.
func serverURL(given *url.URL) url.URL {
	port := cmp.Or(given.Port(), defaultPorts[given.Scheme])
	return url.URL{Scheme: given.Scheme, Host: net.JoinHostPort(given.Hostname(), port)}
}

const maxConnections = 32

func (d *DB) options(endpoint access.Endpoint, database string) *clickhouse.Options {
	o := &clickhouse.Options{
		Protocol: d.protocol, Addr: []string{d.server.Host}, DialTimeout: time.Minute,
		MaxOpenConns: maxConnections, MaxIdleConns: maxConnections,
		Auth: clickhouse.Auth{
			Database: database, Username: cmp.Or(endpoint.User, "default"), Password: endpoint.Secret,
		},
		// An acknowledged insert must be in its table, not in the server's buffer or on its way to a shard.
		Settings:      clickhouse.Settings{"async_insert": 0, "distributed_foreground_insert": 1},
		TransportFunc: func(*http.Transport) (http.RoundTripper, error) { return d.transport, nil },
	}
	if d.protocol == clickhouse.Native {
		o.DialTimeout = 5 * time.Second // or each command would wait long for a replica whose host is down
	}
	if d.server.Scheme == "https" {
		o.TLS = endpoint.TLS
	}
	return o
}

func (d *DB) connect(ctx context.Context, endpoint access.Endpoint, ready preparation) (err error) {
	if err := checkVersion(ctx, d.options(endpoint, "")); err != nil {
		return err
	}
	d.conn, err = clickhouse.Open(d.options(endpoint, d.database))
	if err != nil {
		return err
	}
	if err := ready(d, ctx, endpoint); err != nil {
		return err
	}
	const identity = "SELECT toString(uuid) FROM system.databases WHERE name = currentDatabase()"
	return d.conn.QueryRow(ctx, identity).Scan(&d.identity)
}

func (d *DB) prepare(ctx context.Context, endpoint access.Endpoint) error {
	if err := d.createIfMissing(ctx, endpoint); err != nil {
		return err
	}
	if err := d.restoreVersions(ctx); err != nil {
		return err
	}
	if err := d.migrate(ctx, d.options(endpoint, d.database)); err != nil {
		return err
	}
	return d.watchWrites(ctx)
}

// checkWorkersRights fails now, so that no run is made in vain.
func (d *DB) checkWorkersRights(ctx context.Context, _ access.Endpoint) error {
	if err := d.readCluster(ctx); hasCode(err, unknownDatabase) {
		return outage.Declare(err)
	} else if err != nil {
		return err
	}
	for _, table := range []string{d.newTraces(), "sites", "lock_sites", "site_counts", "lock_order_log", "field_log"} {
		err := d.conn.Exec(ctx, "INSERT INTO "+table+" (campaign) SELECT '' WHERE false")
		if hasCode(err, unknownDatabase, unknownTable) {
			return outage.Declare(err)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (d *DB) createIfMissing(ctx context.Context, endpoint access.Endpoint) error {
	if err := d.conn.Ping(ctx); !hasCode(err, unknownDatabase) {
		return err
	}
	bare := clickhouse.OpenDB(d.options(endpoint, ""))
	defer bare.Close()
	_, err := bare.ExecContext(ctx, "CREATE DATABASE IF NOT EXISTS "+d.database)
	return err
}

func hasCode(err error, codes ...int32) bool {
	refusal, ok := errors.AsType[*clickhouse.Exception](err)
	return ok && slices.Contains(codes, refusal.Code)
}

func (d *DB) refusal(err error, rights string) error {
	switch {
	case errors.Is(err, errInCluster):
		return err
	case hasCode(err, refusedLogin...):
		return fmt.Errorf("%w: ClickHouse at %v refuses us: give --clickhouse-credentials a file with "+
			"the USER:PASSWORD of a user who %s", access.ErrBad, &d.server, rights)
	case access.IsUntrusted(err):
		return fmt.Errorf("%w: no TLS with ClickHouse at %v (%w): "+
			"give --tls-ca the certificate that signed the server's", access.ErrBad, &d.server, err)
	case outage.Is(outage.Mark(err)):
		return fmt.Errorf("cannot reach ClickHouse at %v (%w): "+
			"check that its server runs, and that this is its HTTP port", &d.server, outage.Mark(err))
	default:
		return fmt.Errorf("ClickHouse at %v: %w", &d.server, err)
	}
}

// Identity tells this database from any other, and from one made later under its name.
func (d *DB) Identity() string { return d.identity }

// Close disconnects.
func (d *DB) Close() {
	if d.conn != nil {
		d.conn.Close()
	}
	for _, r := range d.replicas {
		r.conn.Close()
	}
	d.transport.CloseIdleConnections() // or the embedded engine waits for them when it stops
}

// insert stores rows as one block. Each is a struct with a ch tag for every column.
func insert[Row any](ctx context.Context, d *DB, table string, rows []Row) error {
	if len(rows) == 0 {
		return nil
	}
	return d.send(ctx, table, func(batch driver.Batch) error {
		for i := range rows {
			if err := batch.AppendStruct(&rows[i]); err != nil {
				return err
			}
		}
		return nil
	})
}

// send inserts one batch. The table may come with a list of columns.
func (d *DB) send(ctx context.Context, table string, fill func(driver.Batch) error) error {
	name, _, _ := strings.Cut(table, " ")
	if columns, known := d.columns.Load(table); known {
		ctx = clickhouse.Context(ctx, clickhouse.WithColumnNamesAndTypes(columns.([]clickhouse.ColumnNameAndType)))
	}
	return d.write(ctx, name, func() error {
		batch, err := d.conn.PrepareBatch(ctx, "INSERT INTO "+table)
		if err != nil {
			return err
		}
		defer batch.Close()
		var columns []clickhouse.ColumnNameAndType
		for _, c := range batch.Columns() {
			columns = append(columns, clickhouse.ColumnNameAndType{Name: c.Name(), Type: string(c.Type())})
		}
		d.columns.Store(table, columns)
		if err := fill(batch); err != nil {
			return err
		}
		return batch.Send()
	})
}

// selectAll returns the rows of one of our own queries. Each is a struct with a ch tag for every column.
func selectAll[Row any](ctx context.Context, d *DB, query string, args ...any) (rows []Row, err error) {
	err = d.conn.Select(ctx, &rows, query, args...)
	return rows, outage.Mark(err)
}

// count returns the one number that a query gives.
func (d *DB) count(ctx context.Context, query string, args ...any) (n uint64, err error) {
	err = d.conn.QueryRow(ctx, query, args...).Scan(&n)
	return n, outage.Mark(err)
}

func (d *DB) exec(ctx context.Context, statement string, args ...any) error {
	return outage.Mark(d.conn.Exec(ctx, statement, args...))
}
