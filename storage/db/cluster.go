package db

import (
	"context"
	"errors"
	"fmt"
	"net"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/outage"
)

// A cluster holds the traces, which are nearly all of the data. Each of its servers has a database with the usual
// schema, of which only the traces are used. The server that we are given keeps all else, and a Distributed table
// that writes each batch to every replica of one shard, and reads from any.
//
// That needs no Keeper. Replicas can differ only in a batch whose insert has failed, and no run names such a one.
const (
	shardedTraces = "sharded_traces"
	shardSuffix   = "_shard" // so that the server that we are given may be one of the cluster's
)

var errInCluster = errors.New("cannot use a server of the ClickHouse cluster")

// A replica is a row of system.clusters.
type replica struct {
	Host string `ch:"host_name"`
	Port uint16 `ch:"port"`
	// ClickHouse would write to only one replica of its shard, and count on the table to tell the others.
	SelfReplicating bool `ch:"self_replicating"`
}

// joinCluster connects to the cluster that holds the database's traces. If there is none yet, that is the named one.
func (d *DB) joinCluster(ctx context.Context, endpoint access.Endpoint, name string) error {
	switch err := d.readCluster(ctx); {
	case err != nil || d.cluster == "" && name == "":
		return err
	case d.cluster == "":
		return d.shard(ctx, endpoint, name)
	case name != "" && name != d.cluster:
		return fmt.Errorf("%w: the traces of the database %s are on the cluster %q: "+
			"leave out --clickhouse-cluster, or name another database", access.ErrBad, d.database, d.cluster)
	}
	if err := d.dialReplicas(ctx, endpoint, d.cluster); err != nil {
		return err
	}
	return d.onReplicas(func(r *DB) error { return r.prepare(ctx, endpoint) })
}

// readCluster finds no name if the traces are on none, or if our user may not write them there.
func (d *DB) readCluster(ctx context.Context) error {
	const query = `SELECT max(extract(engine_full, '^Distributed\\(\'([^\']*)')) FROM system.tables
		WHERE database = currentDatabase() AND name = ?`
	return outage.Mark(d.conn.QueryRow(ctx, query, shardedTraces).Scan(&d.cluster))
}

// shard needs every server, so that a mistake in the cluster's settings shows before it has any trace.
func (d *DB) shard(ctx context.Context, endpoint access.Endpoint, name string) error {
	if err := d.dialReplicas(ctx, endpoint, name); err != nil {
		return err
	}
	for _, r := range d.replicas {
		if err := r.prepare(ctx, endpoint); err != nil {
			return r.explain(err)
		}
	}
	d.cluster = name
	return d.exec(ctx, "CREATE TABLE IF NOT EXISTS "+shardedTraces+" AS traces "+
		"ENGINE = Distributed(?, ?, 'traces', batch)", name, d.database+shardSuffix)
}

func (d *DB) dialReplicas(ctx context.Context, endpoint access.Endpoint, name string) error {
	replicas, err := selectAll[replica](ctx, d, `SELECT host_name, port,
			toBool(internal_replication AND count() OVER (PARTITION BY shard_num) > 1) AS self_replicating
		FROM system.clusters WHERE cluster = ? ORDER BY shard_num, replica_num`, name)
	if err != nil {
		return err
	}
	if len(replicas) == 0 {
		return fmt.Errorf("%w: it knows no cluster %q: name one of its remote_servers", access.ErrBad, name)
	}
	for _, r := range replicas {
		if r.SelfReplicating {
			return fmt.Errorf("%w: the cluster %q has internal_replication, so its replicas would not get the traces: "+
				"define one without that, which may have the same servers", access.ErrBad, name)
		}
		server := &DB{server: d.server, protocol: clickhouse.Native, database: d.database + shardSuffix}
		server.server.Host = net.JoinHostPort(r.Host, fmt.Sprint(r.Port))
		if server.conn, err = clickhouse.Open(server.options(endpoint, server.database)); err != nil {
			return err
		}
		d.replicas = append(d.replicas, server)
	}
	return nil
}

// onReplicas passes over one that is away, since the others are there to stand in for it.
func (d *DB) onReplicas(do func(*DB) error) error {
	for _, r := range d.replicas {
		if err := do(r); err != nil && !outage.Is(outage.Mark(err)) {
			return r.explain(err)
		}
	}
	return nil
}

// onServers is for what each server knows only of itself, such as its parts.
func (d *DB) onServers(do func(*DB) error) error {
	if err := do(d); err != nil {
		return err
	}
	return d.onReplicas(do)
}

func (d *DB) explain(err error) error {
	return fmt.Errorf("%w, %s: %w; it must run, and give the user of --clickhouse-credentials the same rights "+
		"on the database %s", errInCluster, d.server.Host, outage.Mark(err), d.database)
}

// newTraces names the table to which traces are added.
func (d *DB) newTraces() string {
	if d.cluster != "" {
		return shardedTraces
	}
	return "traces"
}
