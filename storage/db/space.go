package db

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/storage/outage"
)

// TableBytes returns the disk space that the tables take.
func (d *DB) TableBytes(ctx context.Context) (uint64, error) {
	return d.sum(ctx, "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = currentDatabase()")
}

// CountRecords adds up the records of all runs, also those whose traces the disk budget has taken.
func (d *DB) CountRecords(ctx context.Context) (uint64, error) {
	return d.count(ctx, "SELECT sum(records) FROM runs")
}

// BytesPerRecord is the size of all tables, less what merges have left to be deleted, over the records of all runs.
func (d *DB) BytesPerRecord(ctx context.Context) (float64, error) {
	bytes, err := d.sum(ctx, "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = currentDatabase() AND active")
	if err != nil {
		return 0, err
	}
	records, err := d.CountRecords(ctx)
	return float64(bytes) / float64(records), err
}

// Evict drops whole partitions of the oldest traces that are not evidence, until
// it has freed the wanted bytes or none is left. It returns what it freed, and
// counts in what ClickHouse is about to delete anyway. Of that, it relies only on
// dropped traces to go at once: what merges leave behind can lie for minutes.
func (d *DB) Evict(ctx context.Context, wanted uint64) (uint64, error) {
	const inactive = `FROM system.parts WHERE database = currentDatabase() AND NOT active`
	leaving, err := d.sum(ctx, "SELECT sum(bytes_on_disk) "+inactive)
	if err != nil {
		return 0, err
	}
	dropped, err := d.sum(ctx, "SELECT sum(bytes_on_disk) "+inactive+` AND (table, partition_id) NOT IN (
		SELECT table, partition_id FROM system.parts WHERE database = currentDatabase() AND active)`)
	if err != nil {
		return 0, err
	}
	partitions, err := d.evictablePartitions(ctx)
	if err != nil {
		return 0, err
	}
	var freed uint64
	for _, p := range partitions {
		if dropped+freed >= wanted {
			break
		}
		err := d.onServers(func(server *DB) error {
			return server.exec(ctx, "ALTER TABLE "+p.Table+" DROP PARTITION ID ?", p.ID)
		})
		if err != nil {
			return 0, err
		}
		freed += p.Bytes
	}
	return max(leaving, dropped) + freed, nil
}

type partition struct {
	Table string `ch:"table"`
	ID    string `ch:"partition_id"`
	Bytes uint64 `ch:"bytes"`
	Block int64  `ch:"block"` // the number of its last insert, which grows alike on all shards
}

// evictablePartitions returns those that hold no evidence, the oldest first. The cluster's come last.
func (d *DB) evictablePartitions(ctx context.Context) ([]partition, error) {
	own, err := d.ownPartitions(ctx)
	if err != nil {
		return nil, err
	}
	sharded, err := d.shardedPartitions(ctx)
	if err != nil {
		return nil, err
	}
	// In some traces, only a later check has found a shown finding.
	var kept []string
	err = d.conn.QueryRow(ctx, `SELECT groupUniqArray(toString(partition_id)) FROM traced_runs WHERE NOT evidence
		AND (toString(campaign), run_id) GLOBAL IN (
			SELECT campaign, run_id FROM race_log WHERE confirmed AND hidden_by = ''
			UNION ALL SELECT campaign, run_id FROM finding_log WHERE confirmed AND hidden_by = '')`).Scan(&kept)
	isKept := func(p partition) bool { return slices.Contains(kept, p.ID) }
	return slices.DeleteFunc(append(own, sharded...), isKept), outage.Mark(err)
}

func (d *DB) ownPartitions(ctx context.Context) ([]partition, error) {
	return selectAll[partition](ctx, d, `SELECT table, partition_id, sum(bytes_on_disk) AS bytes,
			max(max_block_number) AS block
		FROM system.parts WHERE database = currentDatabase() AND active AND table IN ('record_rows', 'traces')
		AND partition LIKE '%,false,%' GROUP BY table, partition_id ORDER BY table = 'traces', block`)
}

// shardedPartitions adds up each partition over the servers of the cluster.
func (d *DB) shardedPartitions(ctx context.Context) ([]partition, error) {
	byID := map[string]partition{}
	err := d.onReplicas(func(server *DB) error {
		own, err := server.ownPartitions(ctx)
		for _, p := range own {
			p.Bytes += byID[p.ID].Bytes
			p.Block = max(p.Block, byID[p.ID].Block)
			byID[p.ID] = p
		}
		return err
	})
	return slices.SortedFunc(maps.Values(byID), func(a, b partition) int { return cmp.Compare(a.Block, b.Block) }), err
}

// sum adds up the one number that a query gives on each server.
func (d *DB) sum(ctx context.Context, query string) (total uint64, err error) {
	err = d.onServers(func(server *DB) error {
		n, err := server.count(ctx, query)
		total += n
		return err
	})
	return total, err
}
