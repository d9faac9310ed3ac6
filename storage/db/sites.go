package db

import (
	"context"

	"github.com/fsrace/fsrace/messages"
)

// The tables that give a pc its names. Storing a row twice is harmless.

type siteRow struct {
	Campaign string `ch:"campaign"`
	PC       uint32 `ch:"pc"`
	Function string `ch:"function"`
	File     string `ch:"file"`
	Line     uint32 `ch:"line"`
}

// PutSites stores the function and source line of some accesses.
func (d *DB) PutSites(ctx context.Context, campaign string, table *messages.SiteTable, pcs []uint32) error {
	var rows []siteRow
	for _, pc := range pcs {
		source := messages.SourceFrame(table.Frames(pc))
		rows = append(rows, siteRow{campaign, pc, table.Function(pc), source.File, source.Line})
	}
	return insert(ctx, d, "sites", rows)
}

type lockSiteRow struct {
	siteRow
	Class uint32 `ch:"class"`
	Name  string `ch:"name"`
}

// PutLockSites stores the lock and the source line of some places that take or drop one.
func (d *DB) PutLockSites(
	ctx context.Context, campaign string, table *messages.SiteTable, sites []*messages.LockSite,
) error {
	var rows []lockSiteRow
	for _, site := range sites {
		source := messages.CallerFrame(table.Frames(site.Pc))
		row := siteRow{campaign, site.Pc, table.Function(site.Pc), source.File, source.Line}
		rows = append(rows, lockSiteRow{row, site.Class, site.Name})
	}
	return insert(ctx, d, "lock_sites", rows)
}

type blockRow struct {
	Kernel   string `ch:"kernel"`
	PC       uint32 `ch:"pc"`
	Function string `ch:"function"`
	File     string `ch:"file"`
	Line     uint32 `ch:"line"`
	Text     string `ch:"text"`
}

// PutBlocks stores all basic blocks of a kernel, unless they are there.
func (d *DB) PutBlocks(
	ctx context.Context, kernel string, table *messages.SiteTable, blocks func(*messages.SiteTable) []uint32,
) error {
	stored, err := d.count(ctx, "SELECT count() FROM block_sites WHERE kernel = ?", kernel)
	if stored > 0 || err != nil {
		return err
	}
	var rows []blockRow
	for _, pc := range blocks(table) {
		if frames := table.Frames(pc); len(frames) > 0 {
			source := messages.CallerFrame(frames)
			function := frames[len(frames)-1].Function
			rows = append(rows, blockRow{kernel, pc, function, source.File, source.Line, source.Text})
		}
	}
	return insert(ctx, d, "block_sites", rows)
}
