package projector_test

import (
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/projector"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func TestEventsReachClickHouseWhileItRunsAndOnceItCatchesUp(t *testing.T) {
	store, campaign := actortest.Store(), actortest.NewCampaign()
	queue := actortest.Must(store.ProjectionQueue(t.Context()))
	config := projector.Config{Kernel: campaign.Kernel, Sites: actortest.Sites(), Store: store, Queue: queue}
	findings := "SELECT id, kind FROM findings WHERE campaign = '" + campaign.Id + "' ORDER BY id"

	parent := actortest.Spawn(t, config.New)
	actortest.Start(t, store.Bus, campaign, actortest.Race("a", 1, true).AsFinding())
	actortest.AwaitEmpty(t, queue)
	actortest.Expect(t, store, findings, "a\tdata-race")

	parent.Stop()
	actortest.Record(t, store.Bus, campaign.Id, messages.LedgerJournal, actortest.Crash("b").Event())
	actortest.Check(t, config.CatchUp(t.Context()))
	actortest.Expect(t, store, findings, "a\tdata-race\nb\tcrash")
}
