package analysis

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
)

// A Rule is a reason to hide races.
type Rule struct{ Name, Reason string }

// Verdicts are what a person can say of a finding. Only the first hides it.
var Verdicts = []string{"benign", "bug", "reported"}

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
}

// Rules lists all that can hide a race, in the order in which they are tried.
func (s Sorter) Rules() (rules []Rule) {
	for _, rule := range scene.Rules {
		rules = append(rules, Rule{rule.Name, rule.Reason})
	}
	for _, suppression := range s.Suppressions {
		if !slices.ContainsFunc(rules, func(r Rule) bool { return r.Name == suppression.Name }) {
			rules = append(rules, suppression.Rule)
		}
	}
	return append(rules, triageRule)
}

// Sort applies the user's suppressions and verdicts to a race.
func (s Sorter) Sort(race *messages.Race, campaign *messages.Campaign) Race {
	sorted := Race{Race: race, Campaign: campaign}
	for _, triage := range s.Triages {
		covers := !slices.ContainsFunc(race.Writers(), func(writer string) bool { return !slices.Contains(triage.Writers, writer) })
		switch {
		case triage.Id != race.Id && triage.Id != race.Finding:
		case covers:
			sorted.Triage, sorted.Reopens = triage, nil
		default:
			sorted.Triage, sorted.Reopens = nil, triage
		}
	}
	hiddenBy := race.HiddenBy
	if i := slices.IndexFunc(s.Suppressions, func(s Suppression) bool { return s.Matches(race) }); i >= 0 {
		hiddenBy = cmp.Or(hiddenBy, s.Suppressions[i].Name)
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

// MaxNote is a few paragraphs.
const MaxNote = 4000

// CheckVerdict says what is wrong with a verdict or its note, if anything is.
func CheckVerdict(verdict, note string) error {
	if !slices.Contains(Verdicts, verdict) {
		return fmt.Errorf("%q is no verdict: give one of %s", verdict, strings.Join(Verdicts, ", "))
	}
	if len(note) > MaxNote || !utf8.ValidString(note) {
		return fmt.Errorf("a note must be UTF-8 text of at most %d bytes: shorten it, or point to a link", MaxNote)
	}
	return nil
}

// Triage returns a verdict on some races, which covers the writers seen so far.
// A writer that is only predicted was not before the person's eyes, unless all are.
func Triage(id, verdict, note string, races []Race) *messages.Triage {
	var writers []string
	anyConfirmed := slices.ContainsFunc(races, func(r Race) bool { return r.Confirmed })
	for _, race := range races {
		if race.Confirmed || !anyConfirmed {
			writers = append(writers, race.Writers()...)
		}
	}
	return &messages.Triage{Id: id, Verdict: verdict, Note: note, Writers: slices.Compact(slices.Sorted(slices.Values(writers)))}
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
