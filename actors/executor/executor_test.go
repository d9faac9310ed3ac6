package executor

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/checker"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/access"
	"github.com/fsrace/fsrace/storage/db"
)

func TestMain(m *testing.M) { actortest.Main(m) }

// attempt hands in run 1 once with each trace, and returns all that is published of it.
func attempt(t *testing.T, campaign *messages.Campaign, database *db.DB, traces ...trace.Trace) *messages.RunAnalysed {
	b := actortest.Store().Bus
	queue := actortest.Must(queues.Open(t.Context(), b, campaign.Id, queues.Ledger))[queues.Ledger]
	checking := checker.Config{Campaign: campaign, Sites: actortest.Sites(), Own: checker.JournalsOf(b, campaign.Id)[0]}
	handedIn := make(chan error, len(traces))
	actortest.Spawn(t, func() mailbox.Actor {
		return actortest.Func(func(c *mailbox.Context) error {
			if _, started := c.Message.(mailbox.Started); !started {
				return nil
			}
			for i, records := range traces {
				e := Config{Config: checking, Bus: b, DB: database}.New().(*executor)
				e.checker = actortest.Must(checking.NewChecker(c))
				handedIn <- e.handIn(c, actortest.Finished(1, records), records, i > 0)
			}
			return nil
		})
	})
	for range traces {
		actortest.Check(t, actortest.Receive(t, handedIn))
	}
	analysed := actortest.Take(t, queue, &messages.RunAnalysed{})
	actortest.AwaitEmpty(t, queue)
	return analysed
}

func TestOfTwoAttemptsOverTheBusTheFirstIsPublishedWithItsOwnTrace(t *testing.T) {
	analysed := attempt(t, actortest.NewCampaign(), nil, actortest.RacyTrace(), actortest.RacyTrace()[:4])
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
	analysed := attempt(t, campaign, database, actortest.RacyTrace(), actortest.RacyTrace())
	if onBus := actortest.Must(store.Bus.TracesOnBus(ctx, campaign.Id)); len(onBus) > 0 || len(analysed.Races) != 1 {
		t.Errorf("the bus has the traces %v, and %v", onBus, analysed)
	}
	if got := actortest.Must(store.DB.ArchivedTrace(ctx, campaign.Id, 1)); !slices.Equal(got, actortest.RacyTrace()) {
		t.Errorf("the run has the trace %v", got)
	}
	actortest.Expect(t, store, "SELECT sum(count) FROM site_stats WHERE campaign = '"+campaign.Id+"'", "2")
}
