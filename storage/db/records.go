package db

import (
	"bytes"
	"context"
	"encoding/binary"
	"fmt"
	"io"
	"math/rand/v2"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage/outage"
)

// A Trace is that of one run. The disk budget never takes evidence.
type Trace struct {
	Run      uint64
	Records  trace.Trace
	Evidence bool
}

// PutTraces stores every record of some traces, and returns the number of their batch. A trace counts only
// once PutRuns has stored its run with that number. So it counts once, however often it is stored.
func (d *DB) PutTraces(ctx context.Context, campaign string, traces ...Trace) (batch uint64, err error) {
	traces = slices.DeleteFunc(slices.Clone(traces), func(t Trace) bool { return len(t.Records) == 0 })
	if len(traces) == 0 {
		return 0, nil
	}
	batch = rand.Uint64()
	return batch, d.write(ctx, d.newTraces(), func() error {
		block := nativeBlock(campaign, batch, traces)
		return d.conn.InsertFormat(ctx, "Native", "INSERT INTO "+d.newTraces(), bytes.NewReader(block))
	})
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
