package db

import (
	"context"

	"github.com/fsrace/fsrace/storage/outage"
)

// TableBytes returns the disk space that the tables take.
func (d *DB) TableBytes(ctx context.Context) (uint64, error) {
	return d.count(ctx, "SELECT sum(bytes_on_disk) FROM system.parts WHERE database = currentDatabase()")
}

// CountRecords adds up the records of all runs, also those whose traces the disk budget has taken.
func (d *DB) CountRecords(ctx context.Context) (uint64, error) {
	return d.count(ctx, "SELECT sum(records) FROM runs")
}

// BytesPerRecord is the size of all tables, less what merges have left to be deleted, over the records of all runs.
func (d *DB) BytesPerRecord(ctx context.Context) (size float64, err error) {
	err = d.conn.QueryRow(ctx, `SELECT assumeNotNull(sum(bytes_on_disk) / (SELECT sum(records) FROM runs))
		FROM system.parts WHERE database = currentDatabase() AND active`).Scan(&size)
	return size, outage.Mark(err)
}

// laterEvidence is the partitions with a trace in which only a later check found a shown finding.
const laterEvidence = `SELECT partition_id FROM traced_runs WHERE NOT evidence
	AND (toString(campaign), run_id) IN (
		SELECT campaign, run_id FROM race_log WHERE confirmed AND hidden_by = ''
		UNION ALL SELECT campaign, run_id FROM finding_log WHERE confirmed AND hidden_by = '')`

// Evict drops whole partitions of the oldest traces that are not evidence, until
// it has freed the wanted bytes or none is left. It returns what it freed, and
// counts in what ClickHouse is about to delete anyway. Of that, it relies only on
// dropped traces to go at once: what merges leave behind can lie for minutes.
func (d *DB) Evict(ctx context.Context, wanted uint64) (uint64, error) {
	var freed, merged uint64
	err := d.conn.QueryRow(ctx, `WITH (table, partition_id) IN (
			SELECT table, partition_id FROM system.parts WHERE database = currentDatabase() AND active) AS merged
		SELECT sumIf(bytes_on_disk, NOT merged), sumIf(bytes_on_disk, merged)
		FROM system.parts WHERE database = currentDatabase() AND NOT active`).Scan(&freed, &merged)
	if err != nil {
		return 0, outage.Mark(err)
	}
	partitions, err := d.evictablePartitions(ctx)
	if err != nil {
		return 0, err
	}
	for _, p := range partitions {
		if freed >= wanted {
			break
		}
		if err := d.exec(ctx, "ALTER TABLE "+p.Table+" DROP PARTITION ID ?", p.ID); err != nil {
			return 0, err
		}
		freed += p.Bytes
	}
	return freed + merged, nil
}

type partition struct {
	Table string `ch:"table"`
	ID    string `ch:"partition_id"`
	Bytes uint64 `ch:"bytes"`
}

// evictablePartitions returns those that hold no evidence, the oldest first.
func (d *DB) evictablePartitions(ctx context.Context) ([]partition, error) {
	return selectAll[partition](ctx, d, `SELECT table, partition_id, sum(bytes_on_disk) AS bytes
		FROM system.parts WHERE database = currentDatabase() AND active AND table IN ('record_rows', 'traces')
		AND partition LIKE '%,false,%' AND partition_id NOT IN (`+laterEvidence+`)
		GROUP BY table, partition_id ORDER BY table = 'traces', max(max_block_number)`)
}
