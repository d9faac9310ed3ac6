package db

import (
	"context"
	"embed"
	"errors"
	"fmt"
	"io/fs"

	"github.com/ClickHouse/clickhouse-go/v2"
	"github.com/ClickHouse/clickhouse-go/v2/lib/proto"
	"github.com/ClickHouse/clickhouse-go/v2/resources"
	"github.com/pressly/goose/v3"

	"github.com/fsrace/fsrace/storage/access"
)

//go:embed migrations
var migrations embed.FS

// checkVersion asks for the oldest server that the driver supports, which has every setting that the schema uses.
func checkVersion(ctx context.Context, options *clickhouse.Options) error {
	conn := clickhouse.OpenDB(options)
	defer conn.Close()
	var version string
	if err := conn.QueryRowContext(ctx, "SELECT version()").Scan(&version); err != nil {
		return err
	}
	oldest := resources.MinSupportedVersion
	if !proto.CheckMinVersion(oldest, proto.ParseVersion(version)) {
		return fmt.Errorf("%w: it is version %s, and fsrace needs %d.%d or newer: "+
			"upgrade it, or leave out --clickhouse",
			access.ErrBad, version, oldest.Major, oldest.Minor)
	}
	return nil
}

func (d *DB) migrate(ctx context.Context, options *clickhouse.Options) error {
	conn := clickhouse.OpenDB(options)
	defer conn.Close()
	files, err := fs.Sub(migrations, "migrations")
	if err != nil {
		return err
	}
	provider, err := goose.NewProvider(goose.DialectClickHouse, conn, files, goose.WithIsolateDDL(true))
	if err != nil {
		return err
	}
	needsTraces := !d.withoutTraces
	if !needsTraces {
		needsTraces, _ = provider.HasPending(ctx) // Up reports what went wrong
	}
	if needsTraces {
		if err := d.attachTraces(ctx); err != nil {
			return err
		}
	}
	if _, err := provider.Up(ctx); err != nil {
		return fmt.Errorf("cannot migrate the ClickHouse schema: %w", err)
	}
	stored, known, err := provider.GetVersions(ctx)
	if err == nil && stored > known {
		return errors.New("a newer fsrace has written this database: use that one, or another --workdir")
	}
	return err
}

// attachTraces loads that table, which a work folder's engine detaches as it ends.
func (d *DB) attachTraces(ctx context.Context) error {
	err := d.exec(ctx, "ATTACH TABLE IF NOT EXISTS traces")
	if hasCode(err, noDefinition) { // the database is new
		return nil
	}
	return err
}

// restoreVersions mends the record of migrations if it has lost a part. Those up to the sixth, which made
// record_rows, cannot be run on a later schema. The rest are run again.
func (d *DB) restoreVersions(ctx context.Context) error {
	parts, err := d.detachedParts(ctx, "table = 'goose_db_version'")
	if err != nil || len(parts) == 0 {
		return err
	}
	if err := d.exec(ctx, "TRUNCATE TABLE goose_db_version"); err != nil {
		return err
	}
	err = d.exec(ctx, `INSERT INTO goose_db_version (version_id, is_applied)
		SELECT number, 1 FROM numbers(7) WHERE number = 0
		OR EXISTS (SELECT 1 FROM system.tables WHERE database = currentDatabase() AND name = 'record_rows')`)
	if err != nil {
		return err
	}
	return DropParts(ctx, parts)
}
