package archiver_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/archiver"
	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func TestEachRunIsStoredOnceAndLeavesTheBus(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	b, id := store.Bus, campaign.Id
	queue := actortest.Must(queues.Open(ctx, b, id, queues.Archiver))[queues.Archiver]
	publish := func(message uint64, run *messages.RunFinished) {
		actortest.Publish(t, b, id, messages.Analysed, message, &messages.RunAnalysed{Run: run})
	}
	explored, confirming := actortest.FinishedOnBus(t, b, id, 1), actortest.FinishedOnBus(t, b, id, 2)
	confirming.Request.Goal = messages.Goal_GOAL_CONFIRM
	lost := actortest.FinishedOnBus(t, b, id, 3)
	actortest.Check(t, b.DropTrace(ctx, id, 3))
	for message, run := range []*messages.RunFinished{explored, explored, confirming, lost} {
		publish(uint64(message), run)
	}
	parent := actortest.Spawn(t, archiver.Config{
		Campaign: campaign, Sites: actortest.Sites(), Bus: b, DB: store.DB, Queue: queue,
	}.New)
	parent.Send(archiver.Hurry{})
	actortest.AwaitEmpty(t, queue)
	publish(9, explored) // as after the bus has forgotten its first attempt
	actortest.AwaitEmpty(t, queue)

	ofCampaign := " WHERE campaign = '" + id + "'"
	actortest.Expect(t, store, "SELECT run_id, purpose FROM runs"+ofCampaign+" ORDER BY run_id",
		"1\texplore\n2\tconfirm\n3\texplore")
	for run, want := range map[uint64]trace.Trace{1: actortest.RacyTrace(), 2: actortest.RacyTrace(), 3: nil} {
		if got := actortest.Must(store.DB.ArchivedTrace(ctx, id, run)); !slices.Equal(got, want) {
			t.Errorf("run %d has the trace %v", run, got)
		}
	}
	actortest.Expect(t, store, "SELECT DISTINCT function FROM sites"+ofCampaign+" ORDER BY function", "get\nset")
	if left := actortest.Must(b.TracesOnBus(ctx, id)); len(left) > 0 || len(parent.Warnings) > 0 {
		t.Errorf("the traces %v are still on the bus, after %d warnings", left, len(parent.Warnings))
	}
}
