package actors_test

import (
	"fmt"
	"testing"

	"github.com/fsrace/fsrace/actors"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

func TestTheViewOfRacesHasTheRunThatAReportShows(t *testing.T) {
	folder := storage.Options{Dir: t.TempDir(), Create: true, Cache: cache, Progress: func(string) {}}
	store := must(storage.Open(t.Context(), folder))
	t.Cleanup(store.Close)
	campaign := &messages.Campaign{Id: "0123456789ab"}
	record := func(journal messages.Topic, event *messages.Event) {
		if err := store.Record(t.Context(), campaign.Id, journal, event); err != nil {
			t.Fatal(err)
		}
	}
	started := &messages.Event_CampaignStarted{CampaignStarted: campaign}
	record(messages.SchedulerJournal, &messages.Event{Change: started})
	side := &messages.Side{Context: &messages.Context{}}
	for run, evidence := range []string{"pointer", "lost-update", "needs-marking"} {
		race := &messages.Race{
			Id: "r", Finding: "r", Confirmed: true, First: side, Second: side,
			RunId: uint64(run), Lines: fmt.Sprint(run), Evidence: []*messages.Evidence{{Kind: evidence}},
		}
		record(messages.LedgerJournal, &messages.Event{Change: &messages.Event_RaceConfirmed{RaceConfirmed: race}})
	}
	if err := actors.RefreshViews(t.Context(), store, nil); err != nil {
		t.Fatal(err)
	}
	got := query(t, actors.Options{Store: store}, "SELECT run_id, evidence[1] FROM races WHERE id = 'r'")
	if got != "1\tlost-update" {
		t.Errorf("the view has %q", got)
	}
}
