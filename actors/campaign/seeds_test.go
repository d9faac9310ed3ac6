package campaign

import (
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/seeds"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
)

func seedsOf(t *testing.T, campaign *messages.Campaign, empty bool) []*messages.SeedAdded {
	actortest.Check(t, begin(t.Context(), actortest.Store().Bus, campaign, empty))
	return actortest.Must(seeds.Read(t.Context(), actortest.Store().Bus, campaign.Id)).Seeds
}

// twoCampaigns are on a file system that no other test has.
func twoCampaigns() (first, next *messages.Campaign) {
	first, next = actortest.NewCampaign(), actortest.NewCampaign()
	first.Fs, next.Fs = first.Id, first.Id
	return first, next
}

func seedEvent(seed *messages.SeedAdded) *messages.Event {
	return &messages.Event{Change: &messages.Event_SeedAdded{SeedAdded: seed}}
}

func TestAnInterruptedFirstStartLeavesNoShortCorpus(t *testing.T) {
	b, shipped := actortest.Store().Bus, seeds.Of(corpus.Start())
	interrupted, next := twoCampaigns()
	actortest.Start(t, b, interrupted)
	actortest.Record(t, b, interrupted.Id, messages.SchedulerJournal, seedEvent(shipped[0]))
	for i, campaign := range []*messages.Campaign{next, interrupted, interrupted} {
		if got := seedsOf(t, campaign, false); len(got) != len(shipped) {
			t.Errorf("start %d has %d of %d seeds", i, len(got), len(shipped))
		}
	}
}

func TestANewKernelInheritsSeedsWithoutTheirSites(t *testing.T) {
	b := actortest.Store().Bus
	first, next := twoCampaigns()
	next.Kernel = "another"
	actortest.Start(t, b, first)
	actortest.Record(t, b, first.Id, messages.SchedulerJournal,
		seedEvent(&messages.SeedAdded{RunId: 5, Program: actortest.ThreeCalls(), Touches: []*messages.Touch{{}}}),
		&messages.Event{Change: &messages.Event_RunsReserved{RunsReserved: &messages.RunsReserved{Limit: 9}}})
	if got := seedsOf(t, next, true); len(got) > 0 {
		t.Errorf("an empty one has %v", got)
	}
	got := seedsOf(t, next, false)
	if len(got) != 1 || !proto.Equal(got[0], &messages.SeedAdded{Program: actortest.ThreeCalls()}) {
		t.Errorf("got %v", got)
	}
}
