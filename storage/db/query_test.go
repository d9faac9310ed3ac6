package db_test

import (
	"errors"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/db"
)

func TestAUsersQueryChangesNothing(t *testing.T) {
	store := open(t, t.TempDir())
	for _, query := range []string{"DROP TABLE records", "INSERT INTO sites (pc) VALUES (1)", "SELEKT 1"} {
		if err := store.DB.Query(t.Context(), query, "TSV", &strings.Builder{}); !errors.Is(err, db.ErrBadQuery) {
			t.Errorf("%s: got %v", query, err)
		}
	}
	expect(t, store, "SELECT count() FROM accesses", "0")
}

func TestAQueryToAServerRunsAsItsReader(t *testing.T) {
	sql, err := open(t, t.TempDir()).ListenSQL(t.Context(), "127.0.0.1:0", "127.0.0.1:0")
	check(t, err)
	o := options(t, t.TempDir())
	o.ClickHouse = access.Service{URL: sql.HTTP, Credentials: sql.Writer}
	o.Reader = sql.Reader
	expect(t, openWith(t, o), "SELECT currentUser()", "reader")
}
