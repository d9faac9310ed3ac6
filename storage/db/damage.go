package db

import (
	"context"
	"slices"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/storage/outage"
)

// As ClickHouse loads a table it detaches each part that is cut or lacks a file, and goes on without it in silence.

// A Part is a folder with some of a table's rows.
type Part struct {
	Table string `ch:"table"`
	Name  string `ch:"name"`

	server *DB
}

// Place names the part, with its server if that is one of a cluster.
func (p Part) Place() string {
	if p.server.protocol == clickhouse.HTTP {
		return p.Name
	}
	return p.Name + " on " + p.server.server.Host
}

// Restorable reports whether the part's rows can be made again from whole journals.
func (p Part) Restorable() bool {
	return slices.Contains(projections, p.Table) || p.Table == "sorting_log" || p.Table == "block_sites"
}

// Holds names the part's rows as a user knows them.
func (p Part) Holds() string {
	switch p.Table {
	case "run_log":
		return "runs"
	case "traces", "record_rows":
		return "traces"
	case "site_counts":
		return "the counts of site_stats"
	case "sites", "lock_sites", "field_log":
		return "the source lines of accesses and locks"
	case "lock_order_log":
		return "the orders of locks"
	default:
		return "rows of the SQL views"
	}
}

func (d *DB) detachedParts(ctx context.Context, condition string) ([]Part, error) {
	const query = "SELECT table, name FROM system.detached_parts WHERE database = currentDatabase() AND "
	parts, err := selectAll[Part](ctx, d, query+condition+" ORDER BY table, name")
	for i := range parts {
		parts[i].server = d
	}
	return parts, err
}

// superseded holds for a broken part whose rows are in others: those that it was merged from, or the one
// that it was merged into.
const superseded = `startsWith(ifNull(reason, ''), 'broken') AND (table, name) IN (
	SELECT table, d.name FROM system.detached_parts AS d
	INNER JOIN system.parts AS p USING (database, table, partition_id)
	WHERE database = currentDatabase() AND p.active GROUP BY table, d.name
	HAVING max(d.min_block_number BETWEEN p.min_block_number AND p.max_block_number)
		AND max(d.max_block_number BETWEEN p.min_block_number AND p.max_block_number))`

// LostParts returns those whose rows the tables lack.
func (d *DB) LostParts(ctx context.Context) (parts []Part, err error) {
	err = d.onServers(func(server *DB) error {
		lost, err := server.lostParts(ctx)
		parts = append(parts, lost...)
		return err
	})
	return parts, err
}

func (d *DB) lostParts(ctx context.Context) ([]Part, error) {
	const lasting = "NOT endsWith(table, '" + nextSuffix + "')"
	parts, err := d.detachedParts(ctx, lasting)
	if err != nil || len(parts) == 0 {
		return nil, err
	}
	if err := d.dropSuperseded(ctx); err != nil {
		return nil, err
	}
	return d.detachedParts(ctx, lasting)
}

// dropSuperseded must come before the disk budget takes the parts that show such a one to be no loss.
func (d *DB) dropSuperseded(ctx context.Context) error {
	parts, err := d.detachedParts(ctx, superseded)
	if err != nil {
		return err
	}
	return DropParts(ctx, parts)
}

// DropParts deletes parts that are detached.
func DropParts(ctx context.Context, parts []Part) error {
	for _, p := range parts {
		const drop = " DROP DETACHED PART ? SETTINGS allow_drop_detached = 1"
		if err := p.server.exec(ctx, "ALTER TABLE "+p.Table+drop, p.Name); err != nil {
			return err
		}
	}
	return nil
}

// CheckParts puts back the parts that a person has detached. It then reads every part, and detaches those
// whose checksums are wrong.
func (d *DB) CheckParts(ctx context.Context, progress func(table string)) error {
	return d.onServers(func(server *DB) error { return server.checkParts(ctx, progress) })
}

func (d *DB) checkParts(ctx context.Context, progress func(table string)) error {
	detached, err := d.detachedParts(ctx, "reason = ''")
	if err != nil {
		return err
	}
	for _, p := range detached {
		// One that is refused is broken, and stays among the lost.
		if err := d.exec(ctx, "ALTER TABLE "+p.Table+" ATTACH PART ?", p.Name); outage.Is(err) {
			return err
		}
	}
	active, err := selectAll[Part](ctx, d,
		"SELECT table, name FROM system.parts WHERE database = currentDatabase() AND active ORDER BY table, name")
	if err != nil {
		return err
	}
	for _, p := range active {
		progress(p.Table)
		if err := d.detachIfBroken(ctx, p); err != nil {
			return err
		}
	}
	return nil
}

func (d *DB) detachIfBroken(ctx context.Context, p Part) error {
	sound, err := d.isSound(ctx, p)
	if sound || hasCode(err, noSuchPart) { // a merge or the disk budget has taken it since
		return nil
	}
	if err != nil {
		return err
	}
	return d.exec(ctx, "ALTER TABLE "+p.Table+" DETACH PART ?", p.Name)
}

func (d *DB) isSound(ctx context.Context, p Part) (bool, error) {
	var sound uint8
	const check = " PART ? SETTINGS check_query_single_value_result = 1"
	err := d.conn.QueryRow(ctx, "CHECK TABLE "+p.Table+check, p.Name).Scan(&sound)
	return sound == 1, outage.Mark(err)
}

// StopMerges leaves the parts as they are, until the server ends.
func (d *DB) StopMerges(ctx context.Context) error { return d.exec(ctx, "SYSTEM STOP MERGES") }
