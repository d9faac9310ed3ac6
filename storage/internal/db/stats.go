package db

import (
	"context"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

type siteCountRow struct {
	Campaign     string `ch:"campaign"`
	Field        string `ch:"field"`
	PC           uint32 `ch:"pc"`
	Writes       bool   `ch:"is_write"`
	Marked       bool   `ch:"is_marked"`
	Initialising bool   `ch:"initialising"`
	Locks        string `ch:"locks"`
	Accesses     uint64 `ch:"accesses"`
}

// PutSiteStats adds the counts of one run. Adding them again soon after changes nothing.
func (d *DB) PutSiteStats(ctx context.Context, campaign string, run uint64, stats []*messages.SiteStat) error {
	rows := make([]siteCountRow, len(stats))
	for i, s := range stats {
		rows[i] = siteCountRow{campaign, s.Field, s.Pc, s.Writes, s.Marked, s.Initialising, strings.Join(s.Locks, "\t"), s.Count}
	}
	return insert(oncePerRun(ctx, campaign, run), d, "site_counts", rows)
}

// SiteStats returns a campaign's counts for one field.
func (d *DB) SiteStats(ctx context.Context, campaign, field string) (stats []*messages.SiteStat, err error) {
	rows, err := d.conn.Query(ctx,
		"SELECT pc, function, file, line, is_write, is_marked, initialising, locks, count FROM site_stats WHERE campaign = ? AND field = ?", campaign, field)
	if err != nil {
		return nil, err
	}
	defer rows.Close()
	for rows.Next() {
		at := &messages.Frame{}
		s := &messages.SiteStat{Field: field, Source: at}
		if err := rows.Scan(&s.Pc, &at.Function, &at.File, &at.Line, &s.Writes, &s.Marked, &s.Initialising, &s.Locks, &s.Count); err != nil {
			return nil, err
		}
		stats = append(stats, s)
	}
	return stats, rows.Err()
}

// AccessSites returns each site at which a campaign's exploring runs have read, and each at which they have written.
func (d *DB) AccessSites(ctx context.Context, campaign string) (sites []*messages.SiteStat, err error) {
	rows, err := selectAll[siteCountRow](ctx, d, "SELECT DISTINCT pc, is_write FROM site_counts WHERE campaign = ?", campaign)
	for _, row := range rows {
		sites = append(sites, &messages.SiteStat{Pc: row.PC, Writes: row.Writes})
	}
	return sites, err
}
