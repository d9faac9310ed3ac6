package db

import (
	"context"
	"maps"
	"slices"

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

// Sites returns those of all the accesses that some campaigns have stored.
func (d *DB) Sites(ctx context.Context, campaigns ...string) (pcs []uint32, err error) {
	rows, err := selectAll[siteRow](ctx, d, "SELECT DISTINCT pc FROM sites WHERE campaign IN ?", campaigns)
	for _, row := range rows {
		pcs = append(pcs, row.PC)
	}
	return pcs, err
}

type fieldRow struct {
	Campaign string `ch:"campaign"`
	PC       uint32 `ch:"pc"`
	Field    string `ch:"field"`
}

// PutFields stores which fields some sites touch, and not their counts.
func (d *DB) PutFields(ctx context.Context, campaign string, stats []*messages.SiteStat) error {
	rows := map[fieldRow]bool{}
	for _, stat := range stats {
		rows[fieldRow{campaign, stat.Pc, stat.Field}] = true
	}
	return insert(ctx, d, "field_log", slices.Collect(maps.Keys(rows)))
}

type lockOrderRow struct {
	Campaign    string `ch:"campaign"`
	OuterPC     uint32 `ch:"outer_pc"`
	OuterClass  uint32 `ch:"outer_class"`
	OuterShared bool   `ch:"outer_shared"`
	InnerPC     uint32 `ch:"inner_pc"`
	InnerClass  uint32 `ch:"inner_class"`
	InnerShared bool   `ch:"inner_shared"`
	OnlyTried   bool   `ch:"only_tried"`
	RunID       uint64 `ch:"run_id"`
}

// PutLockOrders stores some that a run has.
func (d *DB) PutLockOrders(ctx context.Context, campaign string, run uint64, orders []*messages.LockOrder) error {
	var rows []lockOrderRow
	for _, o := range orders {
		rows = append(rows, lockOrderRow{
			campaign, o.Outer.Pc, o.Outer.Class, o.OuterShared,
			o.Inner.Pc, o.Inner.Class, o.InnerShared, o.OnlyTried, run,
		})
	}
	return insert(ctx, d, "lock_order_log", rows)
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
