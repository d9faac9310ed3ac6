package queues_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/lease"
	"github.com/fsrace/fsrace/actors/queues"
	"github.com/fsrace/fsrace/messages"
)

func TestMain(m *testing.M) { actortest.Main(m) }

func TestEachTopicReachesItsReaders(t *testing.T) {
	b := actortest.Store().Bus
	for topic, want := range map[messages.Topic][]queues.Name{
		messages.Requested: {queues.Executor},
		messages.Finished:  {},
		messages.Failed:    {queues.Recorder},
		messages.Analysed:  {queues.Merger, queues.Ledger, queues.Archiver},
		messages.Rechecked: {queues.Ledger},
		messages.Judged:    {queues.Scheduler},
	} {
		id := actortest.NewCampaign().Id
		open := actortest.Must(queues.Open(t.Context(), b, id, queues.All...))
		actortest.Publish(t, b, id, topic, 1, &messages.RunRequested{})
		actortest.Eventually(t, fmt.Sprint(topic, " is in the queues ", want), func() bool {
			isEmpty := func(name queues.Name) bool { return open.Drained(t.Context(), name) }
			return slices.Equal(slices.DeleteFunc(slices.Clone(queues.All), isEmpty), want)
		})
	}
}

func TestASweepSparesACampaignWithAFinishedRunInItsQueues(t *testing.T) {
	ctx, store := t.Context(), actortest.Store()
	for topic, spared := range map[messages.Topic]bool{messages.Analysed: true, messages.Requested: false} {
		campaign := actortest.NewCampaign()
		held := actortest.Must(lease.Take(ctx, store, campaign))
		t.Cleanup(held.Release)
		open := actortest.Must(queues.Open(ctx, store.Bus, campaign.Id, queues.All...))
		actortest.Publish(t, store.Bus, campaign.Id, topic, 1, &messages.RunRequested{})
		actortest.Eventually(t, "the run is queued", func() bool { return !open.Drained(ctx, queues.All...) })
		actortest.Check(t, queues.Sweep(ctx, store.Bus, held.Entry()))
		if open.Drained(ctx, queues.All...) == spared {
			t.Errorf("the queues with a message of %s should be spared: %t", topic, spared)
		}
	}
}
