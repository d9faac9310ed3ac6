package finding

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"unicode/utf16"
	"unicode/utf8"

	"github.com/fsrace/fsrace/messages"
)

// Benign is the one verdict that hides a finding.
const Benign = "benign"

// Reported says that a finding is in other hands.
const Reported = "reported"

// Verdicts are what a person can say of a finding.
var Verdicts = []string{Benign, "bug", Reported}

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

// Triage returns a verdict on some findings, which covers the writers seen so far. A writer that is only predicted was
// not before the person's eyes, unless all are. A verdict on a group spares the findings that have one of their own.
func Triage(id, verdict, note string, entries []Entry) *messages.Triage {
	t := &messages.Triage{Id: id, Verdict: verdict, Note: note}
	anyConfirmed := slices.ContainsFunc(entries, func(e Entry) bool { return e.Confirmed })
	for _, entry := range entries {
		switch last := cmp.Or(entry.Triage, entry.Reopens); {
		case id != entry.Id && last.GetId() == entry.Id:
			t.Spared = append(t.Spared, entry.Id)
		case entry.Confirmed || !anyConfirmed:
			t.Writers = append(t.Writers, writersOf(entry.Finding)...)
		}
	}
	slices.Sort(t.Spared)
	slices.Sort(t.Writers)
	t.Writers = slices.Compact(t.Writers)
	return t
}

func writersOf(f *messages.Finding) []string {
	if f.Race == nil {
		return nil
	}
	return f.Race.Writers()
}

// Concerns reports whether a verdict was given on a finding, or on its group without sparing it.
func Concerns(t *messages.Triage, f *messages.Finding) bool {
	return t.Id == f.Id || t.Id == f.Group && !slices.Contains(t.Spared, f.Id)
}

// verdictOn returns the last verdict that concerns a finding: as the first result if it knew
// the finding's writers, and else as the second.
func verdictOn(f *messages.Finding, triages []*messages.Triage) (covers, reopens *messages.Triage) {
	for _, t := range slices.Backward(triages) {
		isNew := func(writer string) bool { return !slices.Contains(t.Writers, writer) }
		switch {
		case !Concerns(t, f):
		case t.Verdict == NoVerdict:
			return nil, nil
		case slices.ContainsFunc(writersOf(f), isNew):
			return nil, t
		default:
			return t, nil
		}
	}
	return nil, nil
}
