// Package finding ranks findings of every kind, and sorts them by a user's suppressions and verdicts.
package finding

import (
	"cmp"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// An Entry is a finding as a user sees it: with the campaign that saw it, and
// with what that user's suppressions and verdicts make of it.
type Entry struct {
	*messages.Finding
	Campaign  *messages.Campaign
	Triage    *messages.Triage    // the verdict that covers it, if any
	Reopens   *messages.Triage    // a verdict on its group that did not know its writer
	Minimised *messages.Minimised // nil until it has been
}

// Smallest returns the finding in its minimised program, or else as it was found.
func (e Entry) Smallest() *messages.Finding { return cmp.Or(e.Minimised.Smallest(), e.Finding) }

// Notable reports whether a listing names the entry by default: it is shown, and it is harm, or a race with a seen
// effect, or one that somebody has taken for a bug or has to judge again.
func (e Entry) Notable() bool {
	return e.Shown() && (e.Harmful() || IsEffect(Telling(e.Evidence)) || e.isJudged())
}

func (e Entry) isJudged() bool { return e.Triage != nil || e.Reopens != nil }

// A Group is the findings that have one cause, as the races on one field do.
// It has at least one, and the most telling comes first.
type Group []Entry

// Grouped returns the most telling group first.
func Grouped(entries []Entry) []Group {
	byID := map[string]Group{}
	for _, entry := range slices.SortedFunc(slices.Values(entries), compareFully) {
		byID[entry.Group] = append(byID[entry.Group], entry)
	}
	return slices.SortedFunc(maps.Values(byID), func(a, b Group) int { return compareFully(a[0], b[0]) })
}

func compareFully(a, b Entry) int {
	if a.IsHarm() && b.IsHarm() {
		if order := cmp.Compare(gravityOf(a.Finding), gravityOf(b.Finding)); order != 0 {
			return order
		}
	}
	return cmp.Or(
		Prefer(!a.IsCandidate(), !b.IsCandidate()),
		Compare(a.Finding, b.Finding),
		cmp.Compare(a.Fs, b.Fs),
		cmp.Compare(a.Field, b.Field),
		cmp.Compare(len(b.Race.GetTrials()), len(a.Race.GetTrials())),
		cmp.Compare(a.Title, b.Title),
		cmp.Compare(a.Id, b.Id))
}

// Filter returns the entries that are wanted, and leaves the given ones as they are.
func Filter(entries []Entry, wanted func(Entry) bool) []Entry {
	return slices.DeleteFunc(slices.Clone(entries), func(e Entry) bool { return !wanted(e) })
}
