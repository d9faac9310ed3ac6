package actortest

import (
	"context"
	"crypto/rand"
	"os"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/vmhost"
)

var closeShared = func() {}

// Main is the TestMain of a package whose tests open a store.
func Main(m *testing.M) {
	storage.RunHelper()
	m.Run()
	closeShared()
}

// Cache is the user's own, which has the ClickHouse engine and the guests.
func Cache() string { return Must(vmhost.DefaultCache()) }

func open(dir string) *storage.Store {
	return Must(storage.Open(context.Background(), storage.Options{
		Dir: dir, Create: true, Cache: Cache(), Progress: func(string) {}, Format: corpus.Format,
	}))
}

// Store is one for all the tests of a package, since a start takes seconds. Their campaigns keep them apart.
var Store = sync.OnceValue(func() *storage.Store {
	dir := Must(os.MkdirTemp("", "fsrace-test-"))
	store := open(dir)
	closeShared = func() {
		store.Close()
		os.RemoveAll(dir)
	}
	return store
})

// OwnStore opens a work folder until the test ends.
func OwnStore(t *testing.T, dir string) *storage.Store {
	store := open(dir)
	t.Cleanup(store.Close)
	return store
}

// NewCampaign returns one that no other test has.
func NewCampaign() *messages.Campaign {
	return &messages.Campaign{Id: messages.ID(rand.Text()), Fs: "ext4", Kernel: "0123456789ab", KernelRelease: "6.12.0"}
}

// Record appends to a journal.
func Record(t *testing.T, b *bus.Bus, campaign string, topic messages.Topic, events ...*messages.Event) {
	t.Helper()
	for _, event := range events {
		Check(t, b.Record(t.Context(), campaign, topic, event))
	}
}

// Start journals a campaign's start, and some findings of it.
func Start(t *testing.T, b *bus.Bus, campaign *messages.Campaign, findings ...*messages.Finding) {
	t.Helper()
	started := &messages.Event{Change: &messages.Event_CampaignStarted{CampaignStarted: campaign}}
	Record(t, b, campaign.Id, messages.SchedulerJournal, started)
	for _, f := range findings {
		Record(t, b, campaign.Id, messages.LedgerJournal, f.Event())
	}
}

// Events returns all those of a journal.
func Events(t *testing.T, b *bus.Bus, campaign string, topic messages.Topic) (events []*messages.Event) {
	t.Helper()
	Check(t, b.Journal(campaign, topic, func(e *messages.Event) { events = append(events, e) }).CatchUp(t.Context()))
	return events
}

// Publish stores one event of a run.
func Publish(t *testing.T, b *bus.Bus, campaign string, topic messages.Topic, run uint64, event proto.Message) {
	t.Helper()
	_, err := b.Publish(t.Context(), campaign, topic, run, event)
	Check(t, err)
}

// Take waits for the next message of a queue, and acknowledges it.
func Take[M proto.Message](t *testing.T, queue *bus.Queue, into M) M {
	t.Helper()
	var deliveries bus.Deliveries
	Eventually(t, "a message comes", func() bool {
		deliveries = Must(queue.Fetch(1, time.Second))
		return len(deliveries) > 0
	})
	Check(t, deliveries.Handle(func() error { return deliveries[0].Decode(into) }))
	return into
}

// AwaitEmpty waits until every message of a queue is acknowledged.
func AwaitEmpty(t *testing.T, queue *bus.Queue) {
	t.Helper()
	Eventually(t, "the queue is empty", func() bool { return Must(queue.Progress(t.Context())).Backlog == 0 })
}

// Query returns a result with tabs between its cells.
func Query(t *testing.T, store *storage.Store, sql string) string {
	t.Helper()
	var out strings.Builder
	Check(t, store.DB.Query(t.Context(), sql, "TSV", &out))
	return strings.TrimSpace(out.String())
}

// Expect checks a query's result.
func Expect(t *testing.T, store *storage.Store, sql, want string) {
	t.Helper()
	if got := Query(t, store, sql); got != want {
		t.Errorf("%s gives:\n%s\nand should give:\n%s", sql, got, want)
	}
}

// FinishedOnBus returns a run whose trace is RacyTrace, and puts that on the bus.
func FinishedOnBus(t *testing.T, b *bus.Bus, campaign string, run uint64) *messages.RunFinished {
	finished := Finished(run, RacyTrace())
	finished.TraceBlocks = Must(b.PutTrace(t.Context(), campaign, run, RacyTrace()))
	return finished
}
