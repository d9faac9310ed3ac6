package storage_test

import (
	"bytes"
	"errors"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/nats-io/nats.go"
	"github.com/nats-io/nats.go/jetstream"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
	"github.com/fsrace/fsrace/storage/internal/storagetest"
	"github.com/fsrace/fsrace/storage/outage"
)

// deployed starts NATS as deploy/ does.
func deployed(t *testing.T, storeDir string) storage.NATSAccess {
	dir := t.TempDir()
	check(t, os.CopyFS(dir, os.DirFS("../deploy")))
	check(t, exec.Command(dir+"/make-secrets").Run(), exec.Command(dir+"/start-nats", storeDir, "true").Run())
	url := storagetest.StartNATS(t, dir+"/nats.conf", storeDir).ClientURL()
	service := func(name string) access.Service {
		return access.Service{URL: url, Credentials: filepath.Join(dir, "secrets", name)}
	}
	return storage.NATSAccess{Owner: service("nats"), Worker: service("worker"), Consumer: service("consumer")}
}

func TestEachRoleHasOnlyItsOwnRights(t *testing.T) {
	own, err := open(t, t.TempDir()).ListenNATS(t.Context(), access.Listen{Address: "127.0.0.1:0"})
	check(t, err)
	for name, roles := range map[string]storage.NATSAccess{"work folder": own, "deploy": deployed(t, t.TempDir())} {
		t.Run(name, func(t *testing.T) {
			testAWorkerCanWork(t, roles)
			testAConsumerCanRead(t, roles)
			testNothingChanges(t, roles.Owner, roles.Worker, forbidden)
			testNothingChanges(t, roles.Owner, roles.Consumer, forbidden, onlyForWorkers)
			testTheOwnersAnswersAreStored(t, roles.Owner)
		})
	}
}

func testAWorkerCanWork(t *testing.T, roles storage.NATSAccess) {
	ctx := t.Context()
	owner, worker := join(t, roles.Owner, bus.OwnerRole), join(t, roles.Worker, bus.WorkerRole)
	part := strings.Repeat("three chunks ", 200_000)
	keepLast := func(events []*messages.Event) []*messages.Event { return events[1:] }
	journal := owner.Journal(campaign, messages.LedgerJournal, func(*messages.Event) {})
	check(t, journal.Append(ctx, reserved(1), reserved(2)))
	check(t, owner.Snapshot(ctx, campaign, messages.LedgerJournal, keepLast))
	check(t, owner.PutPart(ctx, "part", write(t, part)))
	queue := func(b *bus.Bus, name string, topic messages.Topic) *bus.Queue {
		q, err := b.Queue(ctx, campaign, name, topic)
		check(t, err)
		return q
	}
	requested, failed := queue(owner, "executor", messages.Requested), queue(owner, "recorder", messages.Failed)
	queue(owner, "projector", messages.AnyJournal)
	request := &messages.RunRequested{RunId: 7}
	_, err := owner.Publish(ctx, campaign, messages.Requested, request.RunId, request)
	check(t, err)

	restored := 0
	check(t, worker.Journal(campaign, messages.LedgerJournal, func(*messages.Event) { restored++ }).Restore(ctx))
	if fetched, err := worker.FetchPart(ctx, "part"); string(fetched) != part || restored != 1 {
		t.Errorf("it restores %d events, and fetches %d bytes: %v", restored, len(fetched), err)
	}
	taken, err := queue(worker, "executor", messages.Requested).Take(1, 10*time.Second)
	check(t, err, taken.Handle(func() error {
		blocks, putErr := worker.PutTrace(ctx, campaign, request.RunId, noise(10))
		run := &messages.RunFinished{Request: request, TraceBlocks: blocks, Records: 10}
		_, fetchErr := worker.FetchTrace(ctx, run)
		_, finishErr := worker.Publish(ctx, campaign, messages.Finished, request.RunId, run)
		_, analyseErr := worker.Publish(ctx, campaign, messages.Analysed, request.RunId, &messages.RunAnalysed{})
		_, asideErr := taken[0].SetAside(ctx, errors.New("it fails"))
		return errors.Join(putErr, fetchErr, finishErr, analyseErr, asideErr)
	}))
	for q, want := range map[*bus.Queue]int{requested: 0, failed: 1} {
		if progress, err := q.Progress(ctx); err != nil || progress.Backlog != want {
			t.Errorf("a queue holds %d messages, want %d: %v", progress.Backlog, want, err)
		}
	}
	entry := &messages.Worker{Process: &messages.Process{Id: "worker"}}
	check(t, worker.Enlist(ctx, entry))
	enlisted, enlistedErr := owner.Workers(ctx)
	check(t, enlistedErr, worker.Leave(ctx, entry))
	if left, err := owner.Workers(ctx); err != nil || len(enlisted) != 1 || len(left) != 0 {
		t.Errorf("the roster has %v, and then %v: %v", enlisted, left, err)
	}
}

func testAConsumerCanRead(t *testing.T, roles storage.NATSAccess) {
	events := 0
	count := func(bus.Entry) error { events++; return nil }
	check(t, join(t, roles.Consumer, bus.ConsumerRole).Entries(t.Context(), 1, 2, count))
	if events != 2 {
		t.Errorf("it reads %d events", events)
	}
	conn, _ := client(t, roles.Consumer)
	runs, err := conn.SubscribeSync(messages.Finished.In(messages.AnyCampaign))
	check(t, err, conn.Flush())
	worker := join(t, roles.Worker, bus.WorkerRole)
	_, err = worker.Publish(t.Context(), campaign, messages.Finished, 8, &messages.RunFinished{})
	check(t, err)
	_, err = runs.NextMsg(10 * time.Second)
	check(t, err)
}

const (
	ledger   = "fsrace." + campaign + ".journal.ledger"
	snapshot = "$O.FSRACE_SNAPSHOTS.M.name"

	// An answer is a message too. The one to this request is a block of a trace, whose bytes a worker chooses.
	readTrace, firstBlock = "$JS.API.DIRECT.GET.FSRACE_TRACES", `{"seq": 1}`
)

// Requests, with their bodies.
var (
	forbidden = map[string]string{
		ledger:                                  "",
		"fsrace." + campaign + ".journal.aside": "",
		"fsrace.all.journal.triage":             "",
		"fsrace." + campaign + ".run.requested": "",
		"fsrace.other.roster.coordinator":       "",
		snapshot:                                "{}",
		"$O.FSRACE_PARTS.C.chunk":               "data",

		"$JS.API.STREAM.DELETE.FSRACE_JOURNALS": "",
		"$JS.API.STREAM.UPDATE.FSRACE_JOURNALS": `{"name": "FSRACE_JOURNALS", "max_msgs": 1, ` +
			`"deny_delete": true, "deny_purge": true}`,
		"$JS.API.STREAM.PURGE.OBJ_FSRACE_PARTS":      "",
		"$JS.API.STREAM.PURGE.FSRACE_TRACES":         "",
		"$JS.API.STREAM.MSG.DELETE.OBJ_FSRACE_PARTS": `{"seq": 1}`,
		"$JS.API.STREAM.CREATE.COPY": `{"name": "COPY", "sources": [{"name": "FSRACE_TRACES"}], ` +
			`"republish": {"src": ">", "dest": "` + ledger + `"}}`,

		"$JS.API.CONSUMER.CREATE.FSRACE_TRACES.push": `{"stream_name": "FSRACE_TRACES", ` +
			`"config": {"name": "push", "deliver_subject": "` + ledger + `"}}`,
		"$JS.API.CONSUMER.DELETE.FSRACE_RUNS.executor-" + campaign:        "",
		"$JS.API.CONSUMER.DELETE.FSRACE_JOURNALS.projector-" + campaign:   "",
		"$JS.API.CONSUMER.MSG.NEXT.FSRACE_JOURNALS.projector-" + campaign: "1",
	}
	onlyForWorkers = map[string]string{
		"fsrace." + campaign + ".trace.1":                            "",
		"fsrace." + campaign + ".run.failed":                         "",
		"$JS.API.CONSUMER.MSG.NEXT.FSRACE_RUNS.recorder-" + campaign: "1",
	}
)

func testNothingChanges(t *testing.T, owner, guest access.Service, lists ...map[string]string) {
	_, js := client(t, owner)
	conn, _ := client(t, guest)
	before := describe(t, js)
	for _, target := range []string{ledger, snapshot} {
		check(t, conn.PublishRequest(readTrace, target, []byte(firstBlock)))
		check(t, conn.PublishMsg(&nats.Msg{Subject: readTrace, Header: nats.Header{"Nats-Trace-Dest": {target}}}))
	}
	answer, err := conn.Request(readTrace, []byte(firstBlock), 10*time.Second)
	if err != nil || len(answer.Data) == 0 {
		t.Fatalf("it cannot read: %v", err)
	}
	for _, requests := range lists {
		for subject, body := range requests {
			answer, err := conn.Request(subject, []byte(body), 10*time.Second)
			if err == nil && !bytes.Contains(answer.Data, []byte("not enabled for account")) {
				t.Errorf("%s is answered: %s", subject, answer.Data)
			}
		}
	}
	if after := describe(t, js); !maps.Equal(before, after) {
		t.Errorf("%s changes\n%v into\n%v", filepath.Base(guest.Credentials), before, after)
	}
}

// testTheOwnersAnswersAreStored shows that it is the accounts that keep the others' answers out of the journals.
func testTheOwnersAnswersAreStored(t *testing.T, owner access.Service) {
	conn, js := client(t, owner)
	before := describe(t, js)
	check(t, conn.PublishRequest(readTrace, ledger, []byte(firstBlock)))
	for deadline := time.Now().Add(10 * time.Second); maps.Equal(before, describe(t, js)); {
		if time.Now().After(deadline) {
			t.Fatal("no journal has stored the answer")
		}
	}
}

// describe leaves out the size of the roster, whose entries run out by themselves.
func describe(t *testing.T, js jetstream.JetStream) map[string]string {
	streams := map[string]string{}
	list := js.ListStreams(t.Context())
	for info := range list.Info() {
		if info.Config.Name == "FSRACE_ROSTER" {
			info.State.Msgs = 0
		}
		streams[info.Config.Name] = fmt.Sprint(info.State.Msgs, info.State.LastSeq, info.State.Consumers)
	}
	check(t, list.Err())
	return streams
}

func TestADeploymentKeepsTheStreamsThatItHadBeforeAccounts(t *testing.T) {
	storeDir := t.TempDir()
	t.Run("no accounts", func(t *testing.T) {
		s := storagetest.StartNATS(t, write(t, storagetest.PlainNATS), storeDir)
		b := join(t, access.Service{URL: s.ClientURL()}, bus.OwnerRole)
		check(t, b.Record(t.Context(), campaign, messages.LedgerJournal, reserved(1)))
	})
	if last, err := join(t, deployed(t, storeDir).Owner, bus.OwnerRole).LastSequence(t.Context()); last != 1 {
		t.Errorf("the journals have %d events: %v", last, err)
	}
}

func TestAWorkerWaitsForStreamsThatItMayNotCreate(t *testing.T) {
	_, err := storage.Join(t.Context(), deployed(t, t.TempDir()).Worker, bus.WorkerRole)
	if !outage.Is(err) {
		t.Errorf("it gets %v", err)
	}
}

func TestAWorkerMayOnlyAddTracesToClickHouse(t *testing.T) {
	ctx, store := t.Context(), open(t, t.TempDir())
	sql, err := store.ListenSQL(ctx, "127.0.0.1:0", "127.0.0.1:0")
	check(t, err)
	_, err = storage.JoinDB(ctx, access.Service{URL: sql.HTTP, Credentials: sql.Reader})
	expectError(t, err, "may add traces")
	worker, err := storage.JoinDB(ctx, access.Service{URL: sql.HTTP, Credentials: sql.Worker})
	check(t, err)
	defer worker.Close()
	batch, err := worker.PutTraces(ctx, campaign, db.Trace{Run: 1, Records: noise(10)})
	check(t, err, storagetest.StoreRun(t, store, 1, batch))
	if worker.Identity() != store.DB.Identity() {
		t.Errorf("it takes the database for %q", worker.Identity())
	}

	login, err := access.ReadCredentials(sql.Worker)
	check(t, err)
	for _, statement := range []string{
		"SELECT addrs FROM fsrace.traces", "SELECT * FROM fsrace.runs", "TRUNCATE TABLE fsrace.traces",
		"ALTER TABLE fsrace.traces DELETE WHERE 1", "INSERT INTO fsrace.run_log (run_id) VALUES (1)",
		"CREATE TEMPORARY TABLE t (n Int8)",
	} {
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, "http://"+sql.HTTP, strings.NewReader(statement))
		check(t, err)
		request.SetBasicAuth(login.User, login.Secret)
		response, err := http.DefaultClient.Do(request)
		check(t, err)
		answer, err := io.ReadAll(response.Body)
		check(t, err, response.Body.Close())
		if !bytes.Contains(answer, []byte("ACCESS_DENIED")) {
			t.Errorf("%s gives %s", statement, answer)
		}
	}
	expect(t, store, "SELECT count() FROM records", "10")
}
