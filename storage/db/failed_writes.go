package db

import (
	"context"
	"errors"
	"fmt"

	"github.com/fsrace/fsrace/storage/outage"
)

// Unlike a ClickHouse server, libchdb goes on after a write to a file has failed, and only
// counts it. So a disk that fills during an insert or a merge leaves a part that
// is in its table and acknowledged, but cannot be read. Every insert looks at that count.

// An inspection found no unreadable part.
type inspection struct {
	Failures uint64 `ch:"failures"` // of writes, since the engine started
	Time     uint32 `ch:"time"`
}

var errWriteFailed = errors.New("ClickHouse could not write to its disk")

// write does an insert. If that may have been lost, it reports an outage, once the insert can be repeated.
func (d *DB) write(ctx context.Context, table string, insert func() error) error {
	before := d.inspected.Load()
	err := outage.Mark(insert())
	if before != nil {
		err = errors.Join(err, d.inspect(ctx, before))
	}
	if err != nil {
		return fmt.Errorf("cannot write to %s: %w", table, err)
	}
	return nil
}

// watchWrites turns inspections on if the engine needs them. As it started, it checked its parts itself.
func (d *DB) watchWrites(ctx context.Context) error {
	started, err := selectAll[inspection](ctx, d, `SELECT toUInt64(0) AS failures, toUInt32(now() - uptime()) AS time
		FROM system.functions WHERE name = 'chdb'`)
	if len(started) > 0 {
		d.inspected.Store(&started[0])
	}
	return err
}

func (d *DB) inspect(ctx context.Context, before *inspection) error {
	var now inspection
	err := d.conn.QueryRow(ctx, `SELECT sum(value) AS failures, toUInt32(now()) AS time
		FROM system.events WHERE event = 'WriteBufferFromFileDescriptorWriteFailed'`).ScanStruct(&now)
	if err != nil {
		return outage.Mark(err)
	}
	if now.Failures == before.Failures {
		d.inspected.CompareAndSwap(before, &now)
		return nil
	}
	// A merge that is under way has no part yet, and is for the next inspection.
	merges, err := d.count(ctx, "SELECT count() FROM system.merges")
	if err == nil {
		err = d.removeUnreadableParts(ctx, before.Time)
	}
	if err == nil && merges == 0 {
		d.inspected.CompareAndSwap(before, &now)
	}
	return outage.Declare(errors.Join(errWriteFailed, err))
}

func (d *DB) removeUnreadableParts(ctx context.Context, since uint32) error {
	type part struct {
		Part
		Merged bool `ch:"merged"`
	}
	if err := d.attachTables(ctx); err != nil {
		return err
	}
	// The two clocks are read in whole seconds.
	parts, err := selectAll[part](ctx, d, "SELECT table, name, toBool(level > 0) AS merged FROM system.parts "+
		"WHERE database = currentDatabase() AND active AND toUInt32(modification_time) + 2 >= ? ORDER BY merged", since)
	if err != nil {
		return err
	}
	for _, p := range parts {
		if err := d.removeIfUnreadable(ctx, p.Part, p.Merged); err != nil {
			return err
		}
	}
	return d.dropSuperseded(ctx)
}

func (d *DB) removeIfUnreadable(ctx context.Context, p Part, merged bool) error {
	sound, err := d.isSound(ctx, p)
	if sound || err != nil {
		return err
	}
	if merged {
		// As it loads a table, ClickHouse sets such a part aside, and goes back to those that it was made from.
		return errors.Join(d.exec(ctx, "DETACH TABLE "+p.Table+" SYNC"), d.attachTables(context.WithoutCancel(ctx)))
	}
	// This also forgets the insert's token, which loading the table would not.
	return d.exec(ctx, "ALTER TABLE "+p.Table+" DROP PART ?", p.Name)
}

// attachTables also makes up for an earlier attempt that was cut short.
func (d *DB) attachTables(ctx context.Context) error {
	type table struct {
		Name string `ch:"table"`
	}
	tables, err := selectAll[table](ctx, d,
		"SELECT table FROM system.detached_tables WHERE database = currentDatabase() AND NOT is_permanently")
	for _, t := range tables {
		err = errors.Join(err, d.exec(ctx, "ATTACH TABLE IF NOT EXISTS "+t.Name))
	}
	return err
}
