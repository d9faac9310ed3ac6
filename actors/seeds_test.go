package actors

import (
	"testing"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
	"github.com/fsrace/fsrace/vmhost"
)

func TestAnInterruptedFirstStartLeavesNoShortCorpus(t *testing.T) {
	ctx := t.Context()
	check := func(err error) {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
	}
	cache, err := vmhost.DefaultCache()
	check(err)
	options := storage.Options{Dir: t.TempDir(), Create: true, Cache: cache, Progress: func(string) {}}
	store, err := storage.Open(ctx, options)
	check(err)
	defer store.Close()

	interrupted, shipped := &messages.Campaign{Id: "interrupted", Fs: "ext4"}, corpus.Start()
	check(store.Journal(interrupted.Id, messages.SchedulerJournal, func(*messages.Event) {}).Append(ctx,
		&messages.Event{Change: &messages.Event_CampaignStarted{CampaignStarted: interrupted}},
		seedEvent(&messages.SeedAdded{Program: shipped[0]})))
	for _, identity := range []*messages.Campaign{{Id: "next", Fs: "ext4"}, interrupted, interrupted} {
		c := &campaign{Options: Options{Identity: identity, Store: store}}
		check(c.begin(ctx))
		log, _, err := readSeeds(ctx, store, identity.Id, messages.SchedulerJournal)
		check(err)
		if len(log.seeds) != len(shipped) {
			t.Errorf("the campaign %s has %d of %d seeds", identity.Id, len(log.seeds), len(shipped))
		}
	}
}
