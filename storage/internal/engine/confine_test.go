package engine_test

import (
	"errors"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/fsrace/fsrace/storage/db"
)

// Each names a file or a server. Those with a subquery get round the constraints on settings.
var escapes = []string{
	"SELECT file('DIR/private.csv')",
	"SELECT file('DIR/private.csv', 'missing')",
	"SELECT * FROM file('DIR/private.csv')",
	"SELECT * FROM 'DIR/private.csv'",
	"SELECT * FROM default.`DIR/private.csv`",
	"DESCRIBE file('DIR/private.csv')",
	"SELECT * FROM filesystem('DIR')",
	"SELECT * FROM icebergLocal('DIR')",
	"SELECT * FROM sqlite('DIR/new', 't')",
	"SELECT * FROM executable('/bin/cat DIR/private.csv', TSV, 'line String')",
	"SELECT * FROM eval('SELECT file(''DIR/private.csv'')')",
	"SELECT catboostEvaluate('DIR/private.csv', 1)",
	"SELECT 1 INTO OUTFILE 'DIR/new'",
	"INSERT INTO FUNCTION file('DIR/new', TSV) SETTINGS readonly = DEFAULT SELECT 1",
	"BACKUP TABLE run_log TO File('DIR/new')",
	"CREATE TEMPORARY TABLE t (line String) ENGINE = File(TSV, 'DIR/private.csv')",
	"CREATE TEMPORARY TABLE t (n Int8) ENGINE = Log SETTINGS disk = disk(type = local, path = 'DIR/new/')",
	"SELECT 1 FORMAT Template SETTINGS format_template_row = 'DIR/private.row'",
	"SELECT * FROM (SELECT formatRow('Template', 1) SETTINGS format_template_row = 'DIR/private.row')",
	"SELECT * FROM (SELECT formatRow('Protobuf', 'a' AS secret) SETTINGS format_schema = 'DIR/private.proto:M')",
	"SELECT * FROM (SELECT formatRow('Protobuf', 1 AS n) SETTINGS output_format_schema = 'DIR/new.proto')",
	"SELECT * FROM (SELECT * FROM format(CSV, 'n Int8', 'x') SETTINGS input_format_allow_errors_num = 1, " +
		"input_format_record_errors_file_path = 'DIR/new')",

	"SELECT * FROM url('http://HOST/', TSV, 'line String')",
	"DESCRIBE url('http://HOST/')",
	"SELECT * FROM s3('http://HOST/bucket/key', NOSIGN, TSV, 'line String')",
	"SELECT * FROM remote('HOST', system.one)",
	"SELECT * FROM mysql('HOST', 'd', 't', 'u', 'p')",
	"SELECT * FROM postgresql('HOST', 'd', 't', 'u', 'p')",
	"CREATE TEMPORARY TABLE t (line String) ENGINE = URL('http://HOST/', TSV)",
	"SELECT * FROM (SELECT formatRow('AvroConfluent', 1 AS n) " +
		"SETTINGS format_avro_schema_registry_url = 'http://HOST', output_format_avro_confluent_subject = 's')",

	"SELECT * FROM system.users",
	"SELECT * FROM system.processes",
	"SELECT * FROM system.stack_trace",
	"SELECT * FROM system.server_settings",
	"TRUNCATE TABLE run_log SETTINGS readonly = DEFAULT",
}

func TestAQueryReachesNoFileAndNoServer(t *testing.T) {
	store := open(t, t.TempDir())
	dir := t.TempDir()
	files := map[string]string{
		"private.csv":   "secret\n",
		"private.row":   "secret ${0:CSV}",
		"private.proto": `syntax = "proto3"; message M { string secret = 1; }`,
	}
	for name, content := range files {
		check(t, os.WriteFile(filepath.Join(dir, name), []byte(content), 0o600))
	}
	var connections atomic.Int32
	server := httptest.NewUnstartedServer(http.NotFoundHandler())
	server.Listener = countingListener{server.Listener, &connections}
	server.Start()
	defer server.Close()

	for _, query := range escapes {
		query = strings.NewReplacer("DIR", dir, "HOST", server.Listener.Addr().String()).Replace(query)
		err := store.DB.Query(t.Context(), query, "TSV", io.Discard)
		if !errors.Is(err, db.ErrBadQuery) || strings.Contains(err.Error(), "SYNTAX_ERROR") {
			t.Errorf("%s gives %v", query, err)
		}
		if connections.Swap(0) > 0 {
			t.Errorf("%s has reached the server", query)
		}
	}
	if entries, err := os.ReadDir(dir); len(entries) != len(files) {
		t.Errorf("the folder now holds %v: %v", entries, err)
	}
	expect(t, store, "SELECT count() FROM numbers(3) SETTINGS max_threads = 1", "3")
	expect(t, store, "SELECT count() FROM information_schema.tables WHERE table_name = 'runs'", "1")
}

type countingListener struct {
	net.Listener
	accepted *atomic.Int32
}

func (l countingListener) Accept() (net.Conn, error) {
	conn, err := l.Listener.Accept()
	l.accepted.Add(1)
	return conn, err
}

func TestAQueryCannotLiftItsMemoryLimit(t *testing.T) {
	store := open(t, t.TempDir())
	// Each asks for all its memory at once, and so is refused before it has used any.
	const (
		threeGB = "SELECT number FROM numbers(375000000) SETTINGS max_block_size = 375000000"
		tenGB   = "SELECT number FROM numbers(1250000000) SETTINGS max_block_size = 1250000000"

		exceeded, constrained = "MEMORY_LIMIT_EXCEEDED", "SETTING_CONSTRAINT_VIOLATION"
	)
	for _, test := range []struct{ query, refusal string }{
		{threeGB, exceeded},
		{threeGB + ", max_memory_usage = 0", constrained},
		{threeGB + ", max_memory_usage_for_user = 0", constrained},
		{"SELECT * FROM (" + threeGB + ", max_memory_usage = 0, max_memory_usage_for_user = 0)", exceeded},
		{tenGB + ", max_memory_usage = DEFAULT, max_memory_usage_for_user = DEFAULT", exceeded},
	} {
		err := store.DB.Query(t.Context(), test.query, "Null", io.Discard)
		if err == nil || !strings.Contains(err.Error(), test.refusal) {
			t.Errorf("%s gives %v", test.query, err)
		}
	}
}
