package actors

import (
	"cmp"
	"context"
	"slices"
	"strings"
	"time"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/storage"
)

// A Score is what one side of a contest found.
type Score struct {
	Pairs  []time.Duration // when it first had each pair of functions
	Fields int
}

// Standings compare a campaign with KCSAN.
type Standings struct {
	Ours, Theirs Score
	Shown        int           // of our pairs, those that no rule hides
	Missed       []string      // the titles of KCSAN's reports that did not collide
	CaughtUp     time.Duration // when nine in ten of them had; negative if they never had
}

type collision struct {
	*messages.Race
	after time.Duration
}

// KCSAN in strict mode reports what most of our rules hide, but not what the kernel's own marking does.
func isFair(race *messages.Race) bool {
	return race.HiddenBy != "data_race" && race.HiddenBy != "sequence-count"
}

// Against compares KCSAN's result with a campaign that has run once. A report names no field, so
// it counts for that of the race which it matches, or else for one of its own.
func (r RivalResult) Against(ctx context.Context, store *storage.Store, campaign *messages.Campaign, sites *messages.SiteTable) (s Standings, err error) {
	var began time.Time
	var collisions []collision
	err = store.Journal(campaign.Id, messages.LedgerJournal, func(event *messages.Event) {
		if began = cmp.Or(began, event.Time.AsTime()); event.GetRaceConfirmed() != nil {
			collisions = append(collisions, collision{event.GetRaceConfirmed(), event.Time.AsTime().Sub(began)})
		}
	}).CatchUp(ctx)

	pairs, shown, fields := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range slices.DeleteFunc(slices.Clone(collisions), func(c collision) bool { return !isFair(c.Race) }) {
		pair := strings.Join(c.Functions, " ")
		if !pairs[pair] {
			pairs[pair], s.Ours.Pairs = true, append(s.Ours.Pairs, c.after)
		}
		if c.Shown() {
			shown[pair] = true
		}
		if c.Field != "" {
			fields[c.Field] = true
		}
	}
	s.Shown, s.Ours.Fields = len(shown), len(fields)

	var matched []time.Duration
	clear(fields)
	for _, race := range r.Races {
		reported := analysis.NewReported(race.KCSANReport, sites, campaign.KernelRelease)
		if i := slices.IndexFunc(collisions, func(c collision) bool { return reported.Matches(c.Race) }); i >= 0 {
			fields[cmp.Or(collisions[i].Field, race.Title())], matched = true, append(matched, collisions[i].after)
		} else {
			fields[race.Title()], s.Missed = true, append(s.Missed, race.Title())
		}
		s.Theirs.Pairs = append(s.Theirs.Pairs, race.After)
	}
	s.Theirs.Fields, s.CaughtUp = len(fields), -time.Second
	if needed := (9*len(r.Races) + 9) / 10; needed <= len(matched) {
		s.CaughtUp = slices.Sorted(slices.Values(append(matched, 0)))[needed]
	}
	return s, err
}
