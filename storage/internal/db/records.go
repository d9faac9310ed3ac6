package db

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/internal/outage"
)

// ArchiveTrace stores every record of a trace, whole or not at all. The disk budget
// never takes evidence. Storing a trace again soon after, as a redelivery does,
// changes nothing.
func (d *DB) ArchiveTrace(ctx context.Context, campaign string, run uint64, t trace.Trace, evidence bool) error {
	if len(t) == 0 {
		return nil
	}
	return d.insertTrace(oncePerRun(ctx, campaign, run), campaign, run, t, evidence)
}

func (d *DB) insertTrace(ctx context.Context, campaign string, run uint64, t trace.Trace, evidence bool) error {
	return d.write(ctx, "traces", func() error {
		return d.conn.InsertFormat(ctx, "Native", "INSERT INTO traces", bytes.NewReader(nativeBlock(campaign, run, evidence, t)))
	})
}

// EnsureTrace is ArchiveTrace after an attempt that may have failed half way. ClickHouse
// notes an insert's token before it keeps the rows, so if it is killed in between,
// it drops every later insert with that token.
func (d *DB) EnsureTrace(ctx context.Context, campaign string, run uint64, t trace.Trace, evidence bool) error {
	for attempt := 0; len(t) > 0; attempt++ {
		if stored, err := d.HasTrace(ctx, campaign, run); stored || err != nil {
			return err
		}
		if err := d.insertTrace(oncePerRun(ctx, campaign+strings.Repeat("+", attempt), run), campaign, run, t, evidence); err != nil {
			return err
		}
	}
	return nil
}

// HasTrace reports whether the records of a run are stored.
func (d *DB) HasTrace(ctx context.Context, campaign string, run uint64) (bool, error) {
	rows, err := d.count(ctx, "SELECT count() FROM traced_runs WHERE campaign = ? AND run_id = ?", campaign, run)
	return rows > 0, err
}

// oncePerRun has a table drop an insert that repeats one of its last ten thousand.
func oncePerRun(ctx context.Context, campaign string, run uint64) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"insert_deduplication_token": fmt.Sprint(campaign, "/", run)}))
}

// ArchivedTrace reads a trace back. It is empty if the disk budget has taken it.
func (d *DB) ArchivedTrace(ctx context.Context, campaign string, run uint64) (trace.Trace, error) {
	// In this order and format, a row has the bytes of a Record.
	result, err := d.conn.QueryFormat(ctx, "RowBinary",
		"SELECT addr, pc, size, context, kind, flags, depth, cpu FROM records WHERE campaign = ? AND run_id = ? ORDER BY seq", campaign, run)
	if err != nil {
		return nil, outage.Mark(err)
	}
	defer result.Close()
	rows, err := io.ReadAll(result)
	if err != nil {
		return nil, outage.Mark(err)
	}
	t := make(trace.Trace, len(rows)/binary.Size(trace.Record{}))
	copy(t.Bytes(), rows)
	return t, nil
}

// RunsAt returns some of the stored runs that were at a site of each of two sets, first those that were so in the most
// contexts. An empty set stands for any site.
func (d *DB) RunsAt(ctx context.Context, campaign string, pcs [2][]uint32, limit int) (runs []uint64, err error) {
	type row struct {
		Run uint64 `ch:"run_id"`
	}
	rows, err := selectAll[row](ctx, d, `WITH CAST(? AS Array(UInt32)) AS a, CAST(? AS Array(UInt32)) AS b
		SELECT run_id FROM records WHERE campaign = ? AND pc IN arrayConcat(a, b) AND kind = 1 GROUP BY run_id
		HAVING max(empty(a) OR has(a, pc)) AND max(empty(b) OR has(b, pc)) ORDER BY uniqExact(context) DESC, run_id LIMIT ?`, pcs[0], pcs[1], campaign, limit)
	for _, r := range rows {
		runs = append(runs, r.Run)
	}
	return runs, err
}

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
	err = d.conn.QueryRow(ctx, "SELECT assumeNotNull(sum(bytes_on_disk) / (SELECT sum(records) FROM runs)) FROM system.parts WHERE database = currentDatabase() AND active").Scan(&size)
	return size, outage.Mark(err)
}

// laterEvidence is the partitions with a trace in which only a later check found a shown race.
const laterEvidence = `SELECT partition_id FROM traced_runs WHERE NOT evidence
	AND (toString(campaign), run_id) IN (SELECT campaign, run_id FROM race_log WHERE confirmed AND hidden_by = '')`

// Evict drops whole partitions of the oldest traces that are not evidence, until
// it has freed the wanted bytes or none is left. It returns what it freed, and
// counts in what ClickHouse is about to delete anyway. Of that, it relies only on
// dropped traces to go at once: what merges leave behind can lie for minutes.
func (d *DB) Evict(ctx context.Context, wanted uint64) (freed uint64, err error) {
	const parts = " FROM system.parts WHERE database = currentDatabase() AND "
	var merged uint64
	err = d.conn.QueryRow(ctx, "WITH (table, partition_id) IN (SELECT table, partition_id"+parts+"active) AS merged "+
		"SELECT sumIf(bytes_on_disk, NOT merged), sumIf(bytes_on_disk, merged)"+parts+"NOT active").Scan(&freed, &merged)
	if err != nil {
		return 0, outage.Mark(err)
	}
	type partition struct {
		Table string `ch:"table"`
		ID    string `ch:"partition_id"`
		Bytes uint64 `ch:"bytes"`
	}
	partitions, err := selectAll[partition](ctx, d, "SELECT table, partition_id, sum(bytes_on_disk) AS bytes"+parts+
		"active AND table IN ('record_rows', 'traces') AND partition LIKE '%,false,%' AND partition_id NOT IN ("+laterEvidence+") "+
		"GROUP BY table, partition_id ORDER BY table = 'traces', max(max_block_number)")
	for _, partition := range partitions {
		if err != nil || freed >= wanted {
			break
		}
		err = d.exec(ctx, "ALTER TABLE "+partition.Table+" DROP PARTITION ID ?", partition.ID)
		freed += partition.Bytes
	}
	return freed + merged, err
}
