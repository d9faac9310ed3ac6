package db

import (
	"context"
	"errors"
	"strings"

	"github.com/ClickHouse/clickhouse-go/v2/lib/driver"

	"github.com/fsrace/fsrace/messages"
)

// PutSiteStats adds the counts of one run. Adding them again soon after changes nothing.
// There are thousands, so they go by columns: by rows, the driver's reflection costs more than counting them did.
func (d *DB) PutSiteStats(ctx context.Context, campaign string, run uint64, stats []*messages.SiteStat) error {
	if len(stats) == 0 {
		return nil
	}
	const table = "site_counts (campaign, field, pc, is_write, is_marked, initialising, locks, accesses)"
	return d.send(oncePerRun(ctx, campaign, run), table, func(batch driver.Batch) error {
		type stat = *messages.SiteStat
		return errors.Join(
			fill(batch.Column(0), stats, func(stat) string { return campaign }),
			fill(batch.Column(1), stats, stat.GetField),
			fill(batch.Column(2), stats, stat.GetPc),
			fill(batch.Column(3), stats, stat.GetWrites),
			fill(batch.Column(4), stats, stat.GetMarked),
			fill(batch.Column(5), stats, stat.GetInitialising),
			fill(batch.Column(6), stats, func(s stat) string { return strings.Join(s.Locks, "\t") }),
			fill(batch.Column(7), stats, stat.GetCount))
	})
}

func fill[Row, Value any](column driver.BatchColumn, rows []Row, value func(Row) Value) error {
	values := make([]Value, len(rows))
	for i, row := range rows {
		values[i] = value(row)
	}
	return column.Append(values)
}

// SiteStats returns a campaign's counts for one field.
func (d *DB) SiteStats(ctx context.Context, campaign, field string) (stats []*messages.SiteStat, err error) {
	rows, err := d.conn.Query(ctx, `SELECT pc, function, file, line, is_write, is_marked, initialising, locks, count
		FROM site_stats WHERE campaign = ? AND field = ?`, campaign, field)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		at := &messages.Frame{}
		s := &messages.SiteStat{Field: field, Source: at}
		err := rows.Scan(&s.Pc, &at.Function, &at.File, &at.Line,
			&s.Writes, &s.Marked, &s.Initialising, &s.Locks, &s.Count)
		if err != nil {
			return nil, err
		}
		stats = append(stats, s)
	}
	return stats, rows.Err()
}

// AccessSites returns each site at which a campaign's exploring runs have read, and each at which they have written.
func (d *DB) AccessSites(ctx context.Context, campaign string) (sites []*messages.SiteStat, err error) {
	type site struct {
		PC     uint32 `ch:"pc"`
		Writes bool   `ch:"is_write"`
	}
	rows, err := selectAll[site](ctx, d, "SELECT DISTINCT pc, is_write FROM site_counts WHERE campaign = ?", campaign)
	for _, row := range rows {
		sites = append(sites, &messages.SiteStat{Pc: row.PC, Writes: row.Writes})
	}
	return sites, err
}
