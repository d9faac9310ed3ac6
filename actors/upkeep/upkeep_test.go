package upkeep_test

import (
	"errors"
	"slices"
	"strconv"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/actors/upkeep"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/storage/db"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func reserved(limit uint64) *messages.Event {
	return &messages.Event{Change: &messages.Event_RunsReserved{RunsReserved: &messages.RunsReserved{Limit: limit}}}
}

func learnt(seen uint32) *messages.Event {
	learning := &messages.Learning{Sweeps: map[string]*messages.SweepCount{"r": {Seen: seen}}}
	return &messages.Event{Change: &messages.Event_LearningSaved{LearningSaved: learning}}
}

func tried(races ...string) *messages.Event {
	change := &messages.ConfirmationTried{}
	for _, id := range races {
		change.Predictions = append(change.Predictions, &messages.Prediction{Race: id})
	}
	return &messages.Event{Change: &messages.Event_ConfirmationTried{ConfirmationTried: change}}
}

func TestCompactingKeepsDiscoveriesAndTheLastOfTheRest(t *testing.T) {
	takenOver := &messages.Event{Change: &messages.Event_TakenOver{TakenOver: &messages.Process{}}}
	leak := actortest.Leak("l").Event()
	got := upkeep.Compact([]*messages.Event{
		takenOver, reserved(1), learnt(1), tried("a"), leak, reserved(2), tried("a", "b"), learnt(2),
	})
	want := []*messages.Event{leak, reserved(2), learnt(2), tried("a", "a", "b")}
	if !slices.EqualFunc(got, want, func(a, b *messages.Event) bool { return proto.Equal(a, b) }) {
		t.Errorf("got %v", got)
	}
}

func TestTheCompactorSnapshotsALongJournalAndSweepsStoredTraces(t *testing.T) {
	ctx, store, campaign := t.Context(), actortest.Store(), actortest.NewCampaign()
	b, id := store.Bus, campaign.Id
	var events []*messages.Event
	for limit := range uint64(1000) {
		events = append(events, reserved(limit))
	}
	actortest.Check(t, b.Journal(id, messages.SchedulerJournal, func(*messages.Event) {}).Append(ctx, events...))
	stored := &messages.RunAnalysed{Run: actortest.FinishedOnBus(t, b, id, 1)}
	actortest.Check(t, store.DB.PutRuns(ctx, campaign, []db.Run{{RunAnalysed: stored}}))
	actortest.FinishedOnBus(t, b, id, 2)

	actortest.Spawn(t, upkeep.CompactorConfig{Campaign: id, Store: store}.New)
	actortest.Eventually(t, "only the trace that is not stored is on the bus", func() bool {
		return slices.Equal(actortest.Must(b.TracesOnBus(ctx, id)), []uint64{2})
	})
	var restored []*messages.Event
	journal := b.Journal(id, messages.SchedulerJournal, func(e *messages.Event) { restored = append(restored, e) })
	actortest.Check(t, journal.Restore(ctx))
	if len(restored) != 1 || restored[0].GetRunsReserved().GetLimit() != 999 {
		t.Errorf("a restart reads %d events", len(restored))
	}
}

func TestACampaignThatEndsLeavesASnapshotOfItsLedger(t *testing.T) {
	ctx, store, id := t.Context(), actortest.Store(), actortest.NewCampaign().Id
	for i := range 60 {
		actortest.Record(t, store.Bus, id, messages.LedgerJournal, actortest.Leak(strconv.Itoa(i)).Event())
	}
	actortest.Check(t, upkeep.CompactorConfig{Campaign: id, Store: store}.Finish(ctx))
	if behind := actortest.Must(store.Bus.SinceSnapshot(ctx, id, messages.LedgerJournal)); behind != 0 {
		t.Errorf("%d events are left to be read one by one", behind)
	}
}

func TestTheBudgetReportsTheStoresSizeAndEndsACampaignThatCannotFit(t *testing.T) {
	ample := actortest.Spawn(t, upkeep.BudgetConfig{Store: actortest.Store(), MaxDisk: 10 << 30}.New)
	if stored := actortest.Hear[upkeep.Stored](t, ample); stored == 0 {
		t.Error("the store has no size")
	}
	tiny := actortest.Spawn(t, upkeep.BudgetConfig{Store: actortest.Store(), MaxDisk: 1}.New)
	if err := actortest.Hear[mailbox.ChildStopped](t, tiny).Err; !errors.Is(err, storage.ErrOverBudget) {
		t.Errorf("got %v", err)
	}
}

func TestTheRecorderJournalsWhatAWorkerHasSetAside(t *testing.T) {
	b, id := actortest.Store().Bus, actortest.NewCampaign().Id
	queue := actortest.Must(queues.Open(t.Context(), b, id, queues.Recorder))[queues.Recorder]
	aside := &messages.SetAside{Queue: "executor", RunId: 7, Error: "broken"}
	actortest.Publish(t, b, id, messages.Failed, 7, aside)
	actortest.Spawn(t, upkeep.RecorderConfig{Queue: queue}.New)
	journalled := func() []*messages.Event { return actortest.Events(t, b, id, messages.AsideJournal) }
	actortest.Eventually(t, "it is journalled", func() bool { return len(journalled()) > 0 })
	if got := journalled(); len(got) != 1 || !proto.Equal(got[0].GetSetAside(), aside) {
		t.Errorf("the journal has %v", got)
	}
}
