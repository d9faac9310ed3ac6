package db

import (
	"bytes"
	"context"
	"fmt"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/messages/trace"
)

// ArchiveTrace stores every record of a trace, whole or not at all. The disk budget
// never takes evidence. Storing a trace again soon after, as a redelivery does,
// changes nothing.
func (d *DB) ArchiveTrace(ctx context.Context, campaign string, run uint64, t trace.Trace, evidence bool) error {
	if len(t) == 0 {
		return nil
	}
	block := bytes.NewReader(nativeBlock(campaign, run, evidence, t))
	if err := d.bulk.InsertFormat(oncePerRun(ctx, campaign, run), "Native", "INSERT INTO records", block); err != nil {
		return fmt.Errorf("cannot store a trace: %w", err)
	}
	return nil
}

// oncePerRun has a table drop an insert that repeats one of its last thousand.
func oncePerRun(ctx context.Context, campaign string, run uint64) context.Context {
	return clickhouse.Context(ctx, clickhouse.WithSettings(clickhouse.Settings{"insert_deduplication_token": fmt.Sprint(campaign, "/", run)}))
}

// ArchivedTrace reads a trace back. It is empty if the disk budget has taken it.
func (d *DB) ArchivedTrace(ctx context.Context, campaign string, run uint64) (t trace.Trace, err error) {
	rows, err := d.conn.Query(ctx,
		"SELECT addr, pc, size, context, kind, flags, depth, cpu FROM records WHERE campaign = ? AND run_id = ? ORDER BY seq", campaign, run)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		var r trace.Record
		err := rows.Scan((*uint64)(&r.Addr), (*uint32)(&r.PC), &r.Size, (*uint32)(&r.Context), (*uint8)(&r.Kind), (*uint8)(&r.Flags), &r.Depth, (*uint8)(&r.CPU))
		if err != nil {
			return nil, err
		}
		t = append(t, r)
	}
	return t, rows.Err()
}

// Evict drops whole partitions of the oldest traces that are not evidence, until
// it has freed the wanted bytes or none is left. It returns what it freed, and
// counts in what ClickHouse is about to delete anyway.
func (d *DB) Evict(ctx context.Context, wanted uint64) (freed uint64, err error) {
	const parts = " FROM system.parts WHERE database = currentDatabase() AND "
	if err := d.conn.QueryRow(ctx, "SELECT sum(bytes_on_disk)"+parts+"NOT active").Scan(&freed); err != nil {
		return 0, err
	}
	var partitions []struct {
		ID    string `ch:"partition_id"`
		Bytes uint64 `ch:"bytes"`
	}
	err = d.conn.Select(ctx, &partitions, "SELECT partition_id, sum(bytes_on_disk) AS bytes"+parts+
		"active AND table = 'records' AND partition LIKE '%,false,%' GROUP BY partition_id ORDER BY max(max_block_number)")
	for _, partition := range partitions {
		if err != nil || freed >= wanted {
			break
		}
		err = d.conn.Exec(ctx, "ALTER TABLE records DROP PARTITION ID ?", partition.ID)
		freed += partition.Bytes
	}
	return freed, err
}
