package analysis

import (
	"cmp"
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
)

// A Rule is a reason to hide races.
type Rule struct{ Name, Reason string }

var triageRule = Rule{"triage", "somebody has triaged it as benign"}

// A Race is a race as a user sees it: with the campaign that saw it, and sorted
// by that user's suppressions and verdicts as well.
type Race struct {
	*messages.Race
	Campaign *messages.Campaign
	Triage   *messages.Triage // the verdict that covers it, if any
	Reopens  *messages.Triage // a verdict on its finding that did not know its writer

	Minimised *messages.Minimised // nil until it has been
}

// A Sorter holds what a user has said about races.
type Sorter struct {
	Suppressions []Suppression
	Triages      []*messages.Triage // the oldest first

	index *suppressionIndex // made at the first use
}

// Rules lists all that can hide a race, in the order in which they are tried.
func (s *Sorter) Rules() (rules []Rule) {
	for _, rule := range scene.Rules {
		rules = append(rules, Rule{rule.Name, rule.Reason})
	}
	listed := map[string]bool{}
	for _, suppression := range s.Suppressions {
		if !listed[suppression.Name] {
			rules = append(rules, suppression.Rule)
		}
		listed[suppression.Name] = true
	}
	return append(rules, triageRule)
}

// Sort applies the user's suppressions and verdicts to a race.
func (s *Sorter) Sort(race *messages.Race, campaign *messages.Campaign) Race {
	sorted := Race{Race: race, Campaign: campaign}
	sorted.Triage, sorted.Reopens = verdictOn(race, s.Triages)
	if s.index == nil {
		s.index = indexSuppressions(s.Suppressions)
	}
	hiddenBy := race.HiddenBy
	if hiddenBy == "" {
		hiddenBy = s.index.hider(race)
	}
	if sorted.Triage.GetVerdict() == Verdicts[0] {
		hiddenBy = cmp.Or(hiddenBy, triageRule.Name)
	}
	if hiddenBy != race.HiddenBy {
		sorted.Race = proto.CloneOf(race)
		sorted.HiddenBy = hiddenBy
	}
	return sorted
}

// A Finding is the races on one field, the most telling first. It has at least one.
type Finding []Race

// Group makes findings of races, the most telling first.
func Group(races []Race) []Finding {
	byID := map[string]Finding{}
	for _, race := range slices.SortedFunc(slices.Values(races), compareFully) {
		byID[race.Finding] = append(byID[race.Finding], race)
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Finding) int { return compareFully(a[0], b[0]) })
}

func compareFully(a, b Race) int {
	return cmp.Or(Compare(a.Race, b.Race), cmp.Compare(a.Fs, b.Fs), cmp.Compare(a.Field, b.Field),
		cmp.Compare(len(b.Trials), len(a.Trials)), slices.Compare(a.Functions, b.Functions))
}
