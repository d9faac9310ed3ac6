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
	Finds  []Find // each pair with each field, the earliest first
}

// A Find is the first time that one side had a race.
type Find struct {
	Functions []string // sorted
	Field     string   // KCSAN names none
	After     time.Duration
}

// Standings compare a campaign with KCSAN.
type Standings struct {
	Ours, Theirs Score
	Shown        int               // of our pairs, those that no rule hides
	Missed       []string          // the titles of KCSAN's reports that did not collide
	Reasons      map[string]string // for each of those
	CaughtUp     time.Duration     // when nine in ten of them had; negative if they never had
}

// A timeline is a campaign's races in the order of their coming.
type timeline struct {
	began                   time.Time
	collisions, predictions []timedRace
}

type timedRace struct {
	*messages.Race
	after time.Duration
}

func timelineOf(ctx context.Context, store *storage.Store, campaign *messages.Campaign) (t timeline, err error) {
	err = store.Journal(campaign.Id, messages.LedgerJournal, func(event *messages.Event) {
		t.began = cmp.Or(t.began, event.Time.AsTime())
		switch race := (timedRace{event.Race(), event.Time.AsTime().Sub(t.began)}); {
		case race.GetConfirmed():
			t.collisions = append(t.collisions, race)
		case race.Race != nil:
			t.predictions = append(t.predictions, race)
		}
	}).CatchUp(ctx)
	return t, err
}

// FirstShown returns when a campaign first confirmed a race that no rule hides, or the zero time.
func FirstShown(ctx context.Context, store *storage.Store, campaign *messages.Campaign) (at time.Time, err error) {
	t, err := timelineOf(ctx, store, campaign)
	if i := slices.IndexFunc(t.collisions, timedRace.Shown); i >= 0 {
		at = t.began.Add(t.collisions[i].after)
	}
	return at, err
}

// KCSAN in strict mode reports what most of our rules hide, but not what the kernel's own marking does.
func isFair(race *messages.Race) bool {
	return race.HiddenBy != "data_race" && race.HiddenBy != "sequence-count"
}

func (t timeline) score() (s Score, shown int) {
	pairs, shownPairs, fields, races := map[string]bool{}, map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range t.collisions {
		if !races[c.Id] {
			races[c.Id], s.Finds = true, append(s.Finds, Find{c.Functions, c.Field, c.after})
		}
		if !isFair(c.Race) {
			continue
		}
		pair := strings.Join(c.Functions, " ")
		if !pairs[pair] {
			pairs[pair], s.Pairs = true, append(s.Pairs, c.after)
		}
		if c.Shown() {
			shownPairs[pair] = true
		}
		if c.Field != "" {
			fields[c.Field] = true
		}
	}
	s.Fields = len(fields)
	return s, len(shownPairs)
}

func firstMatch(races []timedRace, reported *analysis.Reported) (timedRace, bool) {
	if i := slices.IndexFunc(races, func(r timedRace) bool { return reported.Matches(r.Race) }); i >= 0 {
		return races[i], true
	}
	return timedRace{}, false
}

// Against compares KCSAN's result with a campaign that has run once. A report names no field, so
// it counts for that of the race which it matches, or else for one of its own.
func (r RivalResult) Against(ctx context.Context, store *storage.Store, campaign *messages.Campaign, sites *messages.SiteTable) (s Standings, err error) {
	t, err := timelineOf(ctx, store, campaign)
	if err != nil {
		return s, err
	}
	reached, err := store.AccessSites(ctx, campaign.Id)
	s.Ours, s.Shown = t.score()
	s.Reasons = map[string]string{}
	matched, fields := []time.Duration{0}, map[string]bool{}
	for _, race := range r.Races {
		reported := analysis.NewReported(race.KCSANReport, sites, campaign.KernelRelease)
		ours, found := firstMatch(t.collisions, reported)
		if fields[cmp.Or(ours.GetField(), race.Title())] = true; found {
			matched = append(matched, ours.after)
		} else {
			s.Missed, s.Reasons[race.Title()] = append(s.Missed, race.Title()), t.whyMissed(reported, reached)
		}
		s.Theirs.Pairs, s.Theirs.Finds = append(s.Theirs.Pairs, race.After), append(s.Theirs.Finds, Find{Functions: race.Functions, After: race.After})
	}
	s.Theirs.Fields, s.CaughtUp = len(fields), -time.Second
	if needed := (9*len(r.Races) + 9) / 10; needed < len(matched) {
		s.CaughtUp = slices.Sorted(slices.Values(matched))[needed]
	}
	return s, err
}

func (t timeline) whyMissed(reported *analysis.Reported, reached []*messages.SiteStat) string {
	if predicted, found := firstMatch(t.predictions, reported); found {
		return "predicted after " + predicted.after.Round(time.Second).String() + " as " + cmp.Or(predicted.HiddenBy, "shown") + ", and not made to collide"
	}
	for i, side := range reported.Sides {
		if side.Function() == "" {
			return "KCSAN saw the value change, and not who changed it"
		}
		// These counts do not say what is marked.
		if !slices.ContainsFunc(reached, func(site *messages.SiteStat) bool {
			return reported.Site(i, &messages.SiteStat{Pc: site.Pc, Writes: site.Writes, Marked: side.Marked})
		}) {
			return "no program came to the access in " + side.Function()
		}
	}
	reason := "both sides were reached, but no run had them unordered on one object"
	if reported.Sides[0].Reordered || reported.Sides[1].Reordered {
		reason += "; KCSAN had moved one to later in its function"
	}
	return reason
}
