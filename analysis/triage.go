package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/fsrace/fsrace/messages"
)

// Verdicts are what a person can say of a finding. Only the first hides it.
var Verdicts = []string{"benign", "bug", "reported"}

// NoVerdict is given in place of one, to take the earlier one back.
const NoVerdict = "none"

// MaxNote is a few paragraphs. It counts as a browser's box does: UTF-16 code units, with one for a line break.
const MaxNote = 4000

// TidyNote gives a note as it is stored: with one kind of line break, and no space around it.
func TidyNote(note string) string {
	return strings.TrimSpace(strings.NewReplacer("\r\n", "\n", "\r", "\n").Replace(note))
}

// CheckVerdict says what is wrong with a verdict or its note, if anything is.
func CheckVerdict(verdict, note string) error {
	if verdict != NoVerdict && !slices.Contains(Verdicts, verdict) {
		return fmt.Errorf("%q is no verdict: give one of %s, or %s to take a verdict back",
			verdict, strings.Join(Verdicts, ", "), NoVerdict)
	}
	if !utf8.ValidString(note) || len(utf16.Encode([]rune(TidyNote(note)))) > MaxNote {
		return fmt.Errorf("a note must be UTF-8 text of at most %d characters: shorten it, or point to a link", MaxNote)
	}
	return nil
}

// Triage returns a verdict on some races, which covers the writers seen so far. A writer that is only predicted was
// not before the person's eyes, unless all are. A verdict on a finding spares the races that have one of their own.
func Triage(id, verdict, note string, races []Race) *messages.Triage {
	t := &messages.Triage{Id: id, Verdict: verdict, Note: note}
	anyConfirmed := slices.ContainsFunc(races, func(r Race) bool { return r.Confirmed })
	for _, race := range races {
		switch own := cmp.Or(race.Triage, race.Reopens); {
		case id != race.Id && own != nil && own.Id == race.Id:
			t.Spared = append(t.Spared, race.Id)
		case race.Confirmed || !anyConfirmed:
			t.Writers = append(t.Writers, race.Writers()...)
		}
	}
	slices.Sort(t.Spared)
	slices.Sort(t.Writers)
	t.Writers = slices.Compact(t.Writers)
	return t
}

// Concerns reports whether a verdict was given on a race, or on its finding without sparing it.
func Concerns(t *messages.Triage, race *messages.Race) bool {
	return t.Id == race.Id || t.Id == race.Finding && !slices.Contains(t.Spared, race.Id)
}

// verdictOn returns the last verdict that concerns a race: as the first result if it knew the race's writers,
// and else as the second.
func verdictOn(race *messages.Race, triages []*messages.Triage) (covers, reopens *messages.Triage) {
	for _, t := range slices.Backward(triages) {
		isNew := func(writer string) bool { return !slices.Contains(t.Writers, writer) }
		switch {
		case !Concerns(t, race):
		case t.Verdict == NoVerdict:
			return nil, nil
		case slices.ContainsFunc(race.Writers(), isNew):
			return nil, t
		default:
			return t, nil
		}
	}
	return nil, nil
}
