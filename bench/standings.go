package bench

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

// A Score is what one side of a contest found.
type Score struct {
	Runs    int       `json:"runs"`
	Pairs   int       `json:"pairs"`
	Fields  int       `json:"fields"`
	Seconds []float64 `json:"seconds"` // until it first had each pair of functions
}

func (s *Score) addPair(after time.Duration) {
	s.Pairs++
	s.Seconds = append(s.Seconds, seconds(after))
}

func seconds(d time.Duration) float64 { return d.Round(100 * time.Millisecond).Seconds() }

// KCSAN in strict mode reports what most of our rules hide, but not what the kernel's own marking does.
func isFair(r *messages.Race) bool {
	return r.HiddenBy != "data_race" && r.HiddenBy != "sequence-count"
}

// score also counts the pairs that no rule hides.
func (t timeline) score(runs int) (s Score, shown int) {
	s = Score{Runs: runs, Seconds: []float64{}}
	pairs, shownPairs, fields := map[string]bool{}, map[string]bool{}, map[string]bool{}
	for _, c := range t.collisions {
		if !isFair(c.Race) {
			continue
		}
		pair := strings.Join(c.Functions, " ")
		if !pairs[pair] {
			s.addPair(c.after)
		}
		pairs[pair] = true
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

// standings hold KCSAN's reports against a campaign that has run once.
type standings struct {
	theirs   Score
	missed   []string          // the titles of the reports that did not collide
	reasons  map[string]string // for each of those
	matches  []Match           // for each report
	caughtUp time.Duration     // when nine in ten of them had; negative if they never had
}

// A judge knows one campaign.
type judge struct {
	timeline
	sites   *messages.SiteTable
	release string
	reached []*messages.SiteStat
}

// compare counts a report, which names no field, for that of the race which it matches, or else for one of its own.
func (j judge) compare(result kcsanResult) standings {
	s := standings{
		theirs: Score{Runs: result.runs, Seconds: []float64{}}, missed: []string{}, reasons: map[string]string{},
		matches: []Match{}, caughtUp: -time.Second,
	}
	matched, fields := []time.Duration{0}, map[string]bool{}
	for _, theirs := range result.races {
		reported := race.NewReported(theirs.Report, j.sites, j.release)
		s.matches = append(s.matches, j.match(theirs.Title(), reported))
		ours, found := firstMatch(j.collisions, reported)
		if found {
			matched = append(matched, ours.after)
		} else {
			s.missed = append(s.missed, theirs.Title())
			s.reasons[theirs.Title()] = j.whyMissed(reported)
		}
		fields[cmp.Or(ours.GetField(), theirs.Title())] = true
		s.theirs.addPair(theirs.after)
	}
	s.theirs.Fields = len(fields)
	slices.Sort(matched)
	if needed := (9*len(result.races) + 9) / 10; needed < len(matched) {
		s.caughtUp = matched[needed]
	}
	return s
}

func (j judge) whyMissed(reported *race.Reported) string {
	if predicted, found := firstMatch(j.predictions, reported); found {
		return fmt.Sprintf("predicted after %v as %s, and not made to collide",
			predicted.after.Round(time.Second), cmp.Or(predicted.HiddenBy, "shown"))
	}
	for side, pcs := range reported.SitesAmong(j.reached) {
		switch function := reported.Sides[side].Function(); {
		case function == "":
			return "KCSAN saw the value change, and not who changed it"
		case len(pcs) == 0:
			return "no program came to the access in " + function
		}
	}
	reason := "both sides were reached, but no run had them unordered on one object"
	if reported.Sides[0].Reordered || reported.Sides[1].Reordered {
		reason += "; KCSAN had moved one to later in its function"
	}
	return reason
}
