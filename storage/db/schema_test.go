package db_test

import (
	"bytes"
	"io"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"testing"

	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
)

func TestAnOldClickHouseIsRefusedBeforeItIsChanged(t *testing.T) {
	dir := t.TempDir()
	store := open(t, dir)
	sql, err := store.ListenSQL(t.Context(), "127.0.0.1:0", "127.0.0.1:0")
	check(t, err)
	// No old server is at hand, so this one is asked for another version than its own.
	old := httptest.NewServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		query, _ := io.ReadAll(r.In.Body)
		query = bytes.ReplaceAll(query, []byte("version()"), []byte("'24.8.14.39'"))
		r.SetURL(&url.URL{Scheme: "http", Host: sql.HTTP})
		r.Out.Body = io.NopCloser(bytes.NewReader(query))
		r.Out.ContentLength = int64(len(query))
	}})
	defer old.Close()
	o := options(t, dir)
	o.ClickHouse = access.Service{URL: old.URL + "/other", Credentials: sql.Writer}
	_, err = storage.Open(t.Context(), o)
	expectError(t, err, "version 24.8.14.39", "needs 25.8 or newer")
	if asWriter(t, store).Exec(t.Context(), "DROP DATABASE other") == nil {
		t.Error("the database was made")
	}
}

// An external server has none of the embedded engine's configuration.
func TestEveryTableHasItsOwnSettings(t *testing.T) {
	store := open(t, t.TempDir())
	const tables = "SELECT name FROM system.tables WHERE database = currentDatabase() AND engine LIKE '%MergeTree' AND "
	for _, setting := range []string{"fsync_after_insert", "fsync_part_directory", "min_rows_to_fsync_after_merge"} {
		expect(t, store, tables+"engine_full NOT LIKE '%"+setting+" = 1%'", "")
	}
	expect(t, store, tables+`toUInt64OrZero(extract(engine_full, 'max_parts_in_total = (\\d+)')) >= 1e9`, "traces")
}
