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
	"github.com/fsrace/fsrace/storage/outage"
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
		block := nativeBlock(campaign, run, evidence, t)
		return d.conn.InsertFormat(ctx, "Native", "INSERT INTO traces", bytes.NewReader(block))
	})
}

// EnsureTrace is ArchiveTrace after an attempt that may have failed half way. ClickHouse
// notes an insert's token before it keeps the rows, so if it is killed in between,
// it drops every later insert with that token.
func (d *DB) EnsureTrace(ctx context.Context, campaign string, run uint64, t trace.Trace, evidence bool) error {
	if len(t) == 0 {
		return nil
	}
	for attempt := 0; ; attempt++ {
		stored, err := d.hasTrace(ctx, campaign, run)
		if stored || err != nil {
			return err
		}
		withToken := oncePerRun(ctx, campaign+strings.Repeat("+", attempt), run)
		if err := d.insertTrace(withToken, campaign, run, t, evidence); err != nil {
			return err
		}
	}
}

func (d *DB) hasTrace(ctx context.Context, campaign string, run uint64) (bool, error) {
	rows, err := d.count(ctx, "SELECT count() FROM traced_runs WHERE campaign = ? AND run_id = ?", campaign, run)
	return rows > 0, err
}

// oncePerRun has a table drop an insert that repeats one of its last ten thousand.
func oncePerRun(ctx context.Context, campaign string, run uint64) context.Context {
	settings := clickhouse.Settings{"insert_deduplication_token": fmt.Sprint(campaign, "/", run)}
	return clickhouse.Context(ctx, clickhouse.WithSettings(settings))
}

// ArchivedTrace reads a trace back. It is empty if the disk budget has taken it.
func (d *DB) ArchivedTrace(ctx context.Context, campaign string, run uint64) (trace.Trace, error) {
	// In this order and format, a row has the bytes of a Record.
	result, err := d.conn.QueryFormat(ctx, "RowBinary", `SELECT addr, pc, size, context, kind, flags, depth, cpu
		FROM records WHERE campaign = ? AND run_id = ? ORDER BY seq`, campaign, run)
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
		HAVING max(empty(a) OR has(a, pc)) AND max(empty(b) OR has(b, pc))
		ORDER BY uniqExact(context) DESC, run_id LIMIT ?`, pcs[0], pcs[1], campaign, limit)
	for _, r := range rows {
		runs = append(runs, r.Run)
	}
	return runs, err
}
