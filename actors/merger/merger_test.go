package merger_test

import (
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/merger"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func covering(run uint64, branches ...uint64) *messages.RunAnalysed {
	covered := &messages.Coverage{Branches: branches, Aliases: []uint64{7}}
	return &messages.RunAnalysed{Run: actortest.Finished(run, nil), Coverage: covered}
}

func TestARunIsJudgedByWhatItAddedHoweverOftenItComes(t *testing.T) {
	var m merger.Merger
	for _, c := range []struct {
		run               *messages.RunAnalysed
		events            int
		branches, aliases uint32
	}{
		{covering(1, 10, 11), 1, 2, 1},
		{covering(2, 11, 12), 1, 1, 0},
		{covering(3, 10), 0, 0, 0},
		{covering(1, 10, 11), 0, 2, 1},
	} {
		events := m.Decide(c.run)
		for _, event := range events {
			m.Apply(event)
		}
		judged := m.Judge(c.run)
		if len(events) != c.events || judged.NewBranches != c.branches || judged.NewAliases != c.aliases {
			t.Errorf("run %d gives %v, and is judged %v", judged.Request.RunId, events, judged)
		}
	}
}

func TestAForcedOrderAloneIsGrowth(t *testing.T) {
	var m merger.Merger
	for run, want := range []uint32{2, 0} {
		forcing := covering(uint64(run))
		forcing.Coverage = &messages.Coverage{Orders: []uint64{7, 8}}
		for _, event := range m.Decide(forcing) {
			m.Apply(event)
		}
		if judged := m.Judge(forcing); judged.NewOrders != want || m.Orders() != 2 {
			t.Errorf("run %d leaves %d orders, and is judged %v", run, m.Orders(), judged)
		}
	}
}

func TestTheActorCountsEachRunOnceAndRemembersItsCoverage(t *testing.T) {
	store, campaign := actortest.Store(), actortest.NewCampaign()
	b, id := store.Bus, campaign.Id
	held := actortest.Must(lease.Take(t.Context(), store, campaign))
	defer held.Release()
	open := actortest.Must(queues.Open(t.Context(), b, id, queues.Merger, queues.Scheduler))
	config := merger.Config{
		Campaign: id, Bus: b, Queue: open[queues.Merger], Journal: b.Prefix(id, messages.MergerJournal), Lease: held,
	}
	// The second message is of the same run, as after the bus has forgotten the first.
	for message := range uint64(2) {
		parent := actortest.Spawn(t, config.New)
		if got := actortest.Hear[merger.Progress](t, parent); got.Branches != 2*int(message) {
			t.Errorf("start %d has %+v", message, got)
		}
		actortest.Publish(t, b, id, messages.Analysed, message, covering(1, 10, 11))
		got := actortest.Hear[merger.Progress](t, parent)
		if got.Branches != 2 || got.Aliases != 1 || len(got.Outcomes) != 1-int(message) {
			t.Errorf("message %d leaves %+v", message, got)
		}
		parent.Stop()
	}
	judged := actortest.Take(t, open[queues.Scheduler], &messages.RunJudged{})
	if judged.NewBranches != 2 || !open.Drained(t.Context(), queues.Scheduler) {
		t.Errorf("it is judged more than once, or as %v", judged)
	}
}
