package main

import (
	"encoding/json"
	"errors"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"github.com/ClickHouse/clickhouse-go/v2"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/jobs"
	"github.com/fsrace/fsrace/actors/upkeep"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/vmhost"
)

// A folder is a work folder, for running commands on.
type folder struct {
	t   testing.TB
	dir string
}

func (f folder) words(args ...string) []string {
	return append([]string{"fsrace", "--workdir", f.dir}, args...)
}

func (f folder) run(args ...string) string { f.t.Helper(); return sh(f.t, f.words(args...)...) }

func (f folder) open() *storage.Store {
	store := must(storage.Open(f.t.Context(), storage.Options{Dir: f.dir, Create: true,
		Cache: must(vmhost.DefaultCache()), Progress: func(string) {}, Format: corpus.Format}))
	f.t.Cleanup(store.Close)
	return store
}

// cookbook returns the queries of the manual, each after its heading.
func cookbook() [][]string {
	return regexp.MustCompile("(?s)## ([^\n]*)\n\n```sql\n(.*?)```").FindAllStringSubmatch(string(must(os.ReadFile("../../docs/guide/cookbook.md"))), -1)
}

func TestACampaignsDataIsOpen(t *testing.T) {
	f := folder{t, t.TempDir()}
	// It listens from before the campaign, so that the tests follow one that runs.
	listen := start(t, f.words("listen", "--json", "--listen", "127.0.0.1:0", "--http", "127.0.0.1:0", "--native",
		"127.0.0.1:0")...)
	listeners := map[string]jobs.Listener{}
	for _, service := range []string{"nats-consumer", "sql-http", "sql-native"} {
		var l jobs.Listener
		if err := json.Unmarshal([]byte(listen.await(`\{"service":"`+service+`".*\}`)), &l); err != nil {
			t.Fatal(err)
		}
		listeners[service] = l
	}
	follow := start(t, f.words("events", "--follow")...)
	f.run("fuzz", "--fs", "ext4", "--without", "intrusions", "--runs", "24", "--seed", "1")
	follow.await("race_confirmed")
	follow.stop()

	for _, test := range []struct {
		name string
		run  func(folder)
	}{
		{"cookbook", testCookbook},
		{"views", testViews},
		{"clients", func(f folder) { testClients(f, listeners["sql-http"], listeners["sql-native"]) }},
		{"events", testEvents},
		{"lcov", testLcov},
		{"web", testWeb},
		{"rebuild", testRebuild},
		{"snapshots", testSnapshots},
		{"consumer", func(f folder) { testConsumer(f, listeners["nats-consumer"]) }}, // last, since it makes up a race
	} {
		t.Run(test.name, func(t *testing.T) { test.run(folder{t, f.dir}) })
	}
	listen.stop()
}

func testCookbook(f folder) {
	recipes, race := cookbook(), f.run("sql", "SELECT min(id) FROM races WHERE status = 'confirmed' AND hidden_by = ''")
	for _, recipe := range recipes {
		if f.run("sql", strings.ReplaceAll(recipe[2], "'ID'", "'"+race+"'")) == "" {
			f.t.Errorf("no answer to: %s", recipe[1])
		}
	}
	if len(recipes) < 12 {
		f.t.Errorf("there are %d recipes", len(recipes))
	}
}

func testViews(f folder) {
	for _, truth := range []string{
		"SELECT (SELECT count() FROM calls) = sum(length(results)) FROM runs",
		"SELECT min(thread BETWEEN 1 AND 3 AND name != '' AND position(text, name) > 0) AND max(name = 'open' AND " +
			"result >= 0) FROM calls",
		"SELECT avg(name != '' AND function != '' AND line > 0) > 0.99 AND max(name = 'inode.i_rwsem' AND operation " +
			"= 'unlock') FROM locks WHERE run_id < 5",
		"SELECT avg(to_function != '' AND to_line > 0) > 0.99 AND avgIf(from_function != '', kind = 'alias') > 0.99 " +
			"FROM coverage",
		"SELECT min(length(splitByChar('\\n', program)) = length(calls)) AND max(run_id > 0) FROM corpus",
		"SELECT min(locations[2] LIKE '%:%' AND (confirmed_at IS NULL) = (status = 'predicted')) AND " +
			"max(length(locks[1]) > 0) FROM races",
		"SELECT avg(field != '') > 0.5 AND max(field = 'inode.i_size') FROM accesses WHERE run_id < 5",
		"SELECT min(outer_name != '' AND inner_name != '') AND max(outer_name = 'inode.i_rwsem' AND inner_name LIKE " +
			"'%i_data_sem') AND NOT max(inner_name = 'inode.i_rwsem' AND outer_name LIKE '%i_data_sem') FROM lock_orders",
	} {
		if f.run("sql", truth) != "1" {
			f.t.Errorf("not so: %s", truth)
		}
	}
	race := strings.Fields(f.run("sql", "SELECT id, arrayStringConcat(arraySort(functions), ',') FROM races "+
		"WHERE status = 'confirmed' AND hidden_by = '' ORDER BY id LIMIT 1"))
	timeline := "SELECT arrayStringConcat(arraySort(groupArrayIf(function, in_report)), ','), " +
		"max(operation = 'enter' AND name LIKE '%(%'), max(operation = 'lock' AND name = 'inode.i_rwsem') FROM timeline(id = '" + race[0] + "')"
	if got := f.run("sql", timeline); got != race[1]+"\t1\t1" {
		f.t.Errorf("the timeline of the race in %s has %s", race[1], got)
	}
	// The command counts from the journal and the site table.
	got, want := f.run("sql", "SELECT countIf(reached) FROM blocks"),
		f.run("coverage", "--json", "fs", "mm", "include", "arch", "lib", "kernel")
	if !strings.Contains(want, `"reached":`+got+",") {
		f.t.Errorf("the view has %s blocks reached, and the command %s", got, want)
	}
	// The manual names every column of every view that it lists.
	for _, row := range regexp.MustCompile("(?m)^\\| `(\\w+(?:\\(.*?\\))?)` \\|.*").FindAllStringSubmatch(string(must(os.ReadFile("../../docs/reference/sql.md"))), -1) {
		for line := range strings.Lines(f.run("sql", "DESCRIBE (SELECT * FROM "+strings.Replace(row[1], "ID", race[0], 1)+")")) {
			column, _, _ := strings.Cut(line, "\t")
			if column != "campaign" && !strings.Contains(row[0], "`"+column+"`") {
				f.t.Errorf("the manual lacks %s.%s", row[1], column)
			}
		}
	}
}

func testClients(f folder, overHTTP, native jobs.Listener) {
	reader, ctx := must(access.ReadCredentials(native.Credentials)), f.t.Context()
	conn := must(clickhouse.Open(&clickhouse.Options{Addr: []string{native.Address},
		Auth: clickhouse.Auth{Database: "fsrace", Username: reader.User, Password: reader.Secret}}))
	defer conn.Close()
	var runs uint64
	if err := conn.QueryRow(ctx, "SELECT count() FROM runs").Scan(&runs); err != nil || runs < 24 {
		f.t.Errorf("%d runs: %v", runs, err)
	}
	if conn.Exec(ctx, "TRUNCATE TABLE run_log") == nil {
		f.t.Error("the reader can write")
	}
	for password, want := range map[string]bool{reader.Secret: true, "wrong": false} {
		_, body := get(f, overHTTP.Address+"/?database=fsrace&query=SELECT+DISTINCT+fs+FROM+runs", func(r *http.Request) {
			r.SetBasicAuth(reader.User, password)
		})
		if (body == "ext4\n") != want {
			f.t.Errorf("HTTP answers %q", body)
		}
	}
}

func testEvents(f folder) {
	lines := strings.Split(f.run("events", "--json"), "\n")
	var first, last eventRow
	if json.Unmarshal([]byte(lines[0]), &first) != nil || json.Unmarshal([]byte(lines[len(lines)-1]), &last) != nil ||
		first.Type != "campaign_started" || first.Subject != "fsrace."+first.Campaign+".journal.scheduler" ||
		!strings.Contains(string(first.Event), `"kernel_release":`) || last.Seq != uint64(len(lines)) {
		f.t.Errorf("%d events, from %+v to %+v", len(lines), first, last)
	}
	rest := f.run("events", "--json", "--from", strconv.Itoa(len(lines)-1))
	if rest != strings.Join(lines[len(lines)-2:], "\n") {
		f.t.Errorf("the last two are %s", rest)
	}
	if beyond := f.run("events", "--from", "1000000"); beyond != "" {
		f.t.Errorf("beyond the end is %s", beyond)
	}
}

func testConsumer(f folder, nats jobs.Listener) {
	binary := filepath.Join(f.t.TempDir(), "consumer")
	sh(f.t, "go", "build", "-o", binary, "../../examples/consumer")
	var want []string
	shownRace := regexp.MustCompile(`(?m)race_confirmed (\w+) [^,\n]*$`)
	for _, match := range shownRace.FindAllStringSubmatch(f.run("events"), -1) {
		want = append(want, match[1])
	}
	if f.run("events", "--nats", nats.Address, "--nats-credentials", nats.Credentials) != f.run("events") {
		f.t.Error("a consumer's credentials give other events")
	}
	consumer := start(f.t, binary, "-nats", nats.Address, "-credentials", nats.Credentials, "-place", binary+".place")
	consumer.await(`\n`)
	consumer.stop()
	// It may have printed them all by now, so there is one more for it to resume with.
	later := &messages.Race{Id: "later", Confirmed: true}
	if err := f.open().Bus.Record(f.t.Context(), "000000000000", messages.LedgerJournal,
		&messages.Event{Change: &messages.Event_RaceConfirmed{RaceConfirmed: later}}); err != nil {
		f.t.Fatal(err)
	}
	want = append(want, later.Id)
	consumer.again()
	eventually(f.t, "the consumer has them all", func() bool {
		return strings.Count(consumer.output(), "\n") >= len(want)
	})
	consumer.stop()
	if got := regexp.MustCompile(`(?m)^\w+`).FindAllString(consumer.output(), -1); !slices.Equal(got, want) {
		f.t.Errorf("the consumer printed %v, and the journal has %v", got, want)
	}
}

func testLcov(f folder) {
	record := regexp.MustCompile(`(?s)TN:ext4\nSF:fs/ext4/super\.c\n(.*?)LF:(\d+)\nLH:(\d+)\nend_of_record`).FindStringSubmatch(f.run("export", "--format", "lcov"))
	count := func(pattern string) string {
		return strconv.Itoa(len(regexp.MustCompile("(?m)"+pattern).FindAllString(record[1], -1)))
	}
	if record[2] != count(`^DA:\d+,[01]$`) || record[3] != count(`^DA:\d+,1$`) ||
		count(`^FNDA:1,ext4_fill_super$`) != "1" || count(`^FNDA:0,`) == "0" {
		f.t.Errorf("got %.2000s…, LF:%s, LH:%s", record[1], record[2], record[3])
	}
}

func testRebuild(f folder) {
	views := func() (rows []string) {
		for _, view := range []string{"campaigns", "races", "crashes", "coverage", "corpus", "set_aside"} {
			rows = append(rows, f.run("sql", "SELECT * FROM "+view+" ORDER BY ALL"))
		}
		return rows
	}
	before := views()
	sql := must(f.open().ListenSQL(f.t.Context(), "127.0.0.1:0", "127.0.0.1:0"))
	login := must(access.ReadCredentials(sql.Writer))
	conn := must(clickhouse.Open(&clickhouse.Options{Addr: []string{sql.Native},
		Auth: clickhouse.Auth{Database: "fsrace", Username: login.User, Password: login.Secret}}))
	defer conn.Close()
	for _, damage := range []string{"TRUNCATE TABLE race_log", "TRUNCATE TABLE coverage_log",
		"TRUNCATE TABLE block_sites", "INSERT INTO seed_log (id) VALUES ('stray')"} {
		if err := conn.Exec(f.t.Context(), damage); err != nil {
			f.t.Fatal(err)
		}
	}
	f.run("rebuild")
	for i, after := range views() {
		for row := range strings.Lines(after) {
			if !strings.Contains(before[i], row) {
				f.t.Fatalf("after a rebuild there is the row %s", row)
			}
		}
		if after != before[i] {
			f.t.Errorf("after a rebuild, rows are missing from %.200s", before[i])
		}
	}
}

func testSnapshots(f folder) {
	store, ctx, id := f.open(), f.t.Context(), f.run("sql", "SELECT campaign FROM campaigns")
	var journalled, restored []*messages.Event
	err := errors.Join(
		store.Bus.Snapshot(ctx, id, messages.LedgerJournal, upkeep.Compact),
		store.Bus.Snapshot(ctx, id, messages.LedgerJournal, upkeep.Compact), // the second is made from the first
		store.Bus.Journal(id, messages.LedgerJournal,
			func(e *messages.Event) { journalled = append(journalled, e) }).CatchUp(ctx),
		store.Bus.Journal(id, messages.LedgerJournal,
			func(e *messages.Event) { restored = append(restored, e) }).Restore(ctx))
	if err != nil || !slices.EqualFunc(upkeep.Compact(journalled), restored,
		func(a, b *messages.Event) bool { return proto.Equal(a, b) }) {
		f.t.Fatalf("the snapshot's %d events differ from the ledger's %d: %v", len(restored), len(journalled), err)
	}
	if restored[0].Race().Program != restored[1].Race().Program {
		f.t.Error("two races of one run do not share its program, so the snapshot was passed over")
	}
}
