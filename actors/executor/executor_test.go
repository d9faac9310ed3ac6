package executor

import (
	"slices"
	"testing"
	"time"

	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/bus"
	"github.com/fsrace/fsrace/storage/db"
)

func TestMain(m *testing.M) { actortest.Main(m) }

// An attempt is one at a run, by an executor that has no VM.
type attempt struct {
	run     uint64
	records trace.Trace
	canWait bool
}

// A stand-in answers each request with the next attempt.
type standIn struct {
	*executor
	attempts []attempt
}

func (s standIn) Receive(c *mailbox.Context) (err error) {
	switch message := c.Message.(type) {
	case mailbox.Started:
		s.checker, err = s.NewChecker(c)
		s.consume(c)
		return err
	case requestBatch:
		next := s.attempts[message.Messages[0].RunId]
		finished := actortest.Finished(next.run, next.records)
		finished.Request.CanWait = next.canWait
		return s.take(c, message, finished, next.records)
	default:
		return s.executor.Receive(c)
	}
}

func start(
	t *testing.T, campaign *messages.Campaign, database *db.DB, attempts ...attempt,
) (*actortest.Parent, queues.Set) {
	b := actortest.Store().Bus
	open := actortest.Must(queues.Open(t.Context(), b, campaign.Id, queues.Executor, queues.Ledger))
	checking := checker.Config{Campaign: campaign, Sites: actortest.Sites(), Own: checker.JournalsOf(b, campaign.Id)[0]}
	config := Config{Config: checking, Bus: b, DB: database, Queue: open[queues.Executor]}
	for i := range uint64(len(attempts)) {
		actortest.Publish(t, b, campaign.Id, messages.Requested, i, &messages.RunRequested{RunId: i})
	}
	return actortest.Spawn(t, func() mailbox.Actor { return standIn{config.New().(*executor), attempts} }), open
}

// twice hands in run 1 once with each trace, and returns all that is published of it.
func twice(t *testing.T, campaign *messages.Campaign, database *db.DB, a, b trace.Trace) *messages.RunAnalysed {
	_, open := start(t, campaign, database, attempt{run: 1, records: a}, attempt{run: 1, records: b})
	actortest.AwaitEmpty(t, open[queues.Executor])
	analysed := actortest.Take(t, open[queues.Ledger], &messages.RunAnalysed{})
	actortest.AwaitEmpty(t, open[queues.Ledger])
	return analysed
}

func TestRunsThatCanWaitShareAnInsertAndKeepTheirRequestsUntilThen(t *testing.T) {
	quiet := actortest.RacyTrace()[:2]
	attempts := []attempt{{1, quiet, true}, {2, quiet, true}, {3, quiet, false}, {4, quiet, true}}
	for name, end := range map[string]func(*actortest.Parent){
		"the time is up": func(*actortest.Parent) {},
		"it is stopped":  func(parent *actortest.Parent) { parent.Stop() },
	} {
		t.Run(name, func(t *testing.T) {
			parent, open := start(t, actortest.NewCampaign(), actortest.Store().DB, attempts...)
			next := func() uint64 {
				return actortest.Take(t, open[queues.Ledger], &messages.RunAnalysed{}).Run.TraceBatch
			}
			batches := []uint64{next(), next(), next()}
			var requests bus.Progress
			for requests.Backlog != 1 || requests.Waiting != 0 {
				requests = actortest.Must(open[queues.Executor].Progress(t.Context()))
				if requests.Backlog == 0 {
					t.Fatal("the last request is answered before its run is published")
				}
			}
			time.Sleep(patience / 4) // for the executor to have it
			if !open.Drained(t.Context(), queues.Ledger) {
				t.Error("the last run has not waited")
			}
			end(parent)
			if batches = slices.Compact(append(batches, next())); len(batches) != 2 {
				t.Errorf("the runs are in the batches %v", batches)
			}
			actortest.AwaitEmpty(t, open[queues.Executor])
		})
	}
}

func TestOfTwoAttemptsOverTheBusTheFirstIsPublishedWithItsOwnTrace(t *testing.T) {
	analysed := twice(t, actortest.NewCampaign(), nil, actortest.RacyTrace(), actortest.RacyTrace()[:4])
	stored := actortest.Must(actortest.Store().Bus.FetchTrace(t.Context(), analysed.Run))
	if !slices.Equal(stored, actortest.RacyTrace()) {
		t.Errorf("the run has the trace %v", stored)
	}
}

func TestAWorkersRightsAreEnoughToStoreATraceOnceAndPastTheBus(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	sql := actortest.Must(store.ListenSQL(ctx, "127.0.0.1:0", "127.0.0.1:0"))
	database := actortest.Must(storage.JoinDB(ctx, access.Service{URL: sql.HTTP, Credentials: sql.Worker}))
	defer database.Close()
	analysed := twice(t, campaign, database, actortest.RacyTrace(), actortest.RacyTrace())
	if onBus := actortest.Must(store.Bus.TracesOnBus(ctx, campaign.Id)); len(onBus) > 0 || len(analysed.Races) != 1 {
		t.Errorf("the bus has the traces %v, and %v", onBus, analysed)
	}
	actortest.Check(t, store.DB.PutRuns(ctx, campaign, []db.Run{{RunAnalysed: analysed}}))
	if got := actortest.Must(store.DB.ArchivedTrace(ctx, campaign.Id, 1)); !slices.Equal(got, actortest.RacyTrace()) {
		t.Errorf("the run has the trace %v", got)
	}
	actortest.Expect(t, store, "SELECT sum(count) FROM site_stats WHERE campaign = '"+campaign.Id+"'", "2")
}
