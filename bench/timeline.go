package bench

import (
	"cmp"
	"context"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage/bus"
)

// A timeline is a campaign's races in the order of their coming.
type timeline struct {
	began                   time.Time
	collisions, predictions []timedRace
}

type timedRace struct {
	*messages.Race
	after time.Duration
}

func timelineOf(ctx context.Context, b *bus.Bus, campaign *messages.Campaign) (t timeline, err error) {
	err = b.Journal(campaign.Id, messages.LedgerJournal, func(event *messages.Event) {
		t.began = cmp.Or(t.began, event.Time.AsTime())
		switch r := (timedRace{event.Race(), event.Time.AsTime().Sub(t.began)}); {
		case r.GetConfirmed():
			t.collisions = append(t.collisions, r)
		case r.Race != nil:
			t.predictions = append(t.predictions, r)
		}
	}).CatchUp(ctx)
	return t, err
}

// firstShown returns when the campaign first confirmed a race that no rule hides.
func (t timeline) firstShown() (at time.Time, found bool) {
	i := slices.IndexFunc(t.collisions, timedRace.Shown)
	if i < 0 {
		return time.Time{}, false
	}
	return t.began.Add(t.collisions[i].after), true
}

func firstMatch(races []timedRace, reported *race.Reported) (timedRace, bool) {
	if i := slices.IndexFunc(races, func(r timedRace) bool { return reported.Matches(r.Race) }); i >= 0 {
		return races[i], true
	}
	return timedRace{}, false
}
