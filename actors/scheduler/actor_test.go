package scheduler_test

import (
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/messages"
)

func TestTheActorAsksForRunsOnlyWhileThereAreVMsAndEndsWithItsProgram(t *testing.T) {
	store, campaign := actortest.Store(), actortest.NewCampaign()
	campaign.Program = actortest.ThreeCalls()
	held := actortest.Must(lease.Take(t.Context(), store, campaign))
	t.Cleanup(held.Release)
	open := actortest.Must(queues.Open(t.Context(), store.Bus, campaign.Id, queues.All...))
	parent := actortest.Spawn(t, scheduler.Config{
		Settings: scheduler.Settings{Campaign: campaign, Sites: actortest.Sites(), Repeats: 6, Policy: racesAlone},
		Bus:      store.Bus, DB: store.DB, Queues: open, Lease: held,
		Ledger: store.Bus.Prefix(campaign.Id, messages.LedgerJournal),
	}.New)
	actortest.Hear[scheduler.Ready](t, parent)
	for range 2 { // the first plan is over once the second reports
		actortest.Hear[scheduler.Progress](t, parent)
	}
	if !open.Drained(t.Context(), queues.Executor) {
		t.Fatal("it asks for runs with no VM")
	}
	parent.Send(scheduler.Capacity(1))
	for range 6 {
		request := actortest.Take(t, open[queues.Executor], &messages.RunRequested{})
		judged := &messages.RunJudged{Request: request}
		actortest.Publish(t, store.Bus, campaign.Id, messages.Judged, request.RunId, judged)
	}
	actortest.Hear[scheduler.Exhausted](t, parent)
	parent.Send(scheduler.Finish{})
	actortest.Hear[scheduler.Finished](t, parent)
	if !open.Drained(t.Context(), queues.Executor) {
		t.Error("it has asked for a seventh run")
	}
}
