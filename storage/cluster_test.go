package storage_test

import (
	"crypto/x509"
	"encoding/pem"
	"errors"
	"net/http/httptest"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func reserved(limit uint64) *messages.Event {
	return &messages.Event{Change: &messages.Event_RunsReserved{RunsReserved: &messages.RunsReserved{Limit: limit}}}
}

func TestARestoredJournalGoesOnFromItsSnapshot(t *testing.T) {
	store := open(t, t.TempDir())
	var seen []uint64
	journal := func() *storage.Journal {
		seen = nil
		return store.Journal(campaign, messages.SchedulerJournal, func(e *messages.Event) { seen = append(seen, e.GetRunsReserved().Limit) })
	}
	writer := journal()
	check(t, writer.Append(t.Context(), reserved(1), reserved(2), reserved(3)))
	check(t, store.Snapshot(t.Context(), campaign, messages.SchedulerJournal, func(events []*messages.Event) []*messages.Event { return events[2:] }))
	check(t, writer.Append(t.Context(), reserved(4)))
	if behind, err := store.SinceSnapshot(t.Context(), campaign, messages.SchedulerJournal); behind != 1 {
		t.Errorf("the snapshot is %d behind: %v", behind, err)
	}
	restored := journal()
	if check(t, restored.Restore(t.Context()), restored.Append(t.Context(), reserved(5))); !slices.Equal(seen, []uint64{3, 4, 5}) {
		t.Errorf("a restore sees %v", seen)
	}
	if check(t, journal().CatchUp(t.Context())); !slices.Equal(seen, []uint64{1, 2, 3, 4, 5}) {
		t.Errorf("the journal holds %v", seen)
	}
}

func TestALeaseIsForOneWorkFolder(t *testing.T) {
	store := open(t, t.TempDir())
	entry := func(folder, process string) *messages.Coordinator {
		return &messages.Coordinator{Campaign: &messages.Campaign{Id: campaign}, WorkFolder: folder, Process: &messages.Process{Id: process, Host: folder}}
	}
	check(t, store.Claim(t.Context(), entry("here", "killed")), store.Claim(t.Context(), entry("here", "restarted")), store.Resign(t.Context(), entry("there", "other")))
	if err := store.Claim(t.Context(), entry("there", "other")); !errors.Is(err, storage.ErrBusy) || !strings.Contains(err.Error(), "on here") {
		t.Errorf("a second coordinator gets %v", err)
	}
	check(t, store.Resign(t.Context(), entry("here", "restarted")), store.Claim(t.Context(), entry("there", "other")))
}

func write(t *testing.T, content string) string {
	name := filepath.Join(t.TempDir(), "file")
	check(t, os.WriteFile(name, []byte(content), 0o600))
	return name
}

func TestADoorAsksForItsTokenAndCanHaveTLS(t *testing.T) {
	issuer := httptest.NewTLSServer(nil) // only for its certificate, which names 127.0.0.1
	issuer.Close()
	key, err := x509.MarshalPKCS8PrivateKey(issuer.TLS.Certificates[0].PrivateKey)
	check(t, err)
	cert := write(t, string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: issuer.Certificate().Raw})))
	door := storage.Door{Address: "127.0.0.1:0", Cert: cert, Key: write(t, string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))}
	roles, err := open(t, t.TempDir()).ListenNATS(t.Context(), door)
	check(t, err)
	nats := roles.Owner
	token, err := os.ReadFile(nats.Credentials)
	check(t, err)

	const wrong = "an-unlikely-secret"
	for want, service := range map[string]storage.Service{
		"":                   {URL: nats.URL, CA: cert, Credentials: write(t, "\ufeff# from Windows\r\n\r\n\t"+strings.TrimSpace(string(token))+" \r\n")},
		"--tls-ca":           {URL: nats.URL, Credentials: nats.Credentials},
		"refuses us":         {URL: nats.URL, CA: cert, Credentials: write(t, wrong)},
		"with its token":     {URL: nats.URL, CA: cert, Credentials: write(t, "worker:"+string(token))},
		"not enough":         {URL: nats.URL, CA: cert, Credentials: roles.Consumer.Credentials},
		"--nats-credentials": {URL: nats.URL, CA: cert},
		"process list":       {URL: strings.Replace(nats.URL, "//", "//"+wrong+"@", 1)},
		"cannot be opened":   {URL: nats.URL, Credentials: wrong},
		"has 2 lines":        {URL: nats.URL, Credentials: write(t, wrong+"\n"+wrong)},
	} {
		bus, err := storage.Join(t.Context(), service, storage.WorkerRole)
		if err == nil {
			bus.Close()
		}
		if (err == nil) != (want == "") || err != nil && (!errors.Is(err, storage.ErrBadSettings) || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), wrong)) {
			t.Errorf("want %q, got %v", want, err)
		}
	}
}

func asWriter(t *testing.T, store *storage.Store) clickhouse.Conn {
	sql, err := store.ListenSQL(t.Context(), "127.0.0.1:0", "127.0.0.1:0")
	check(t, err)
	writer, err := storage.ReadCredentials(sql.Writer)
	check(t, err)
	conn, err := clickhouse.Open(&clickhouse.Options{Addr: []string{sql.Native}, Auth: clickhouse.Auth{Database: "fsrace", Username: writer.User, Password: writer.Secret}})
	check(t, err)
	t.Cleanup(func() { conn.Close() })
	return conn
}

func TestTracesThatWereStoredAsRowsStayWhole(t *testing.T) {
	dir, old := t.TempDir(), noise(1000)
	t.Run("schema 5", func(t *testing.T) {
		store := open(t, dir)
		check(t, store.ArchiveTrace(t.Context(), campaign, 1000, old, false), store.ArchiveTrace(t.Context(), campaign, 2000, old, true))
		conn := asWriter(t, store)
		for statement := range strings.SplitSeq("INSERT INTO record_rows SELECT * FROM records; DROP VIEW records; DROP VIEW traced_runs; DROP TABLE traces;"+
			"RENAME TABLE record_rows TO records; DELETE FROM goose_db_version WHERE version_id > 5", ";") {
			check(t, conn.Exec(t.Context(), statement))
		}
	})
	store := open(t, dir)
	check(t, store.EnsureTrace(t.Context(), campaign, 1000, old, false), store.ArchiveTrace(t.Context(), campaign, 1, old, false))
	for _, run := range []uint64{1, 1000, 2000} {
		if got, err := store.ArchivedTrace(t.Context(), campaign, run); err != nil || !slices.Equal(got, old) {
			t.Errorf("run %d has %d records (%v)", run, len(got), err)
		}
	}
	for _, left := range []string{"[1,2000]", "[2000]"} { // the budget takes the old table's first
		pending, err := store.Evict(t.Context(), 0)
		check(t, err)
		_, err = store.Evict(t.Context(), pending+1)
		check(t, err)
		expect(t, store, "SELECT arraySort(groupUniqArray(run_id)) FROM records", left)
	}
}

func TestATraceIsStoredOnceThoughItsTokenIsSpent(t *testing.T) {
	store := open(t, t.TempDir())
	conn := asWriter(t, store)
	// This leaves what a kill between the token and the rows would: the one without the other.
	check(t, store.ArchiveTrace(t.Context(), campaign, 1, noise(100), false), conn.Exec(t.Context(), "DELETE FROM traces WHERE run_id = 1"),
		store.ArchiveTrace(t.Context(), campaign, 1, noise(100), false))
	expect(t, store, "SELECT count() FROM records", "0")
	for range 2 {
		check(t, store.EnsureTrace(t.Context(), campaign, 1, noise(100), false))
	}
	expect(t, store, "SELECT count() FROM records", "100")
}

func TestTheBudgetKeepsATraceThatBecameEvidence(t *testing.T) {
	store := open(t, t.TempDir())
	race := &messages.Race{Id: "race", Confirmed: true, RunId: 1000}
	check(t, store.ArchiveTrace(t.Context(), campaign, 0, noise(100), false), store.ArchiveTrace(t.Context(), campaign, 1000, noise(100), false),
		store.Journal(campaign, messages.LedgerJournal, func(*messages.Event) {}).Append(t.Context(), &messages.Event{Change: &messages.Event_RaceConfirmed{RaceConfirmed: race}}),
		store.CatchUpProjections(t.Context()))
	_, err := store.Evict(t.Context(), 1<<40)
	check(t, err)
	expect(t, store, "SELECT DISTINCT run_id FROM records", "1000")
}
