package query

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/finding"
)

// Any is what a Filter has where it lets everything pass.
const Any = "any"

// The statuses that a Filter can ask for, and the orders of groups. The first of each is the default.
var (
	Statuses = []string{"confirmed", "predicted", "hidden", "reopened", Any}
	Orders   = []string{"evidence", "field", "races"}
)

// A Filter picks findings for a list.
type Filter struct {
	FS, Kind, Status, Verdict string
	Evidence                  string // a kind that a finding has, though another may be more telling
	Rule                      string // that hides a finding; it takes the place of Status
	Words                     string // each must be in a finding's id, title, field, lines or stacks
	Order                     string
}

// Apply returns the findings that pass. Only the default order joins groups that have one cause.
func (f Filter) Apply(entries []finding.Entry) (causes []finding.Cause) {
	groups := finding.Grouped(finding.Filter(entries, f.passes))
	switch f.Order {
	case "field":
		slices.SortStableFunc(groups, func(a, b finding.Group) int { return cmp.Compare(a[0].Field, b[0].Field) })
	case "races":
		slices.SortStableFunc(groups, func(a, b finding.Group) int { return cmp.Compare(len(b), len(a)) })
	default:
		return finding.ByCause(groups)
	}
	for _, group := range groups {
		causes = append(causes, finding.Cause{group})
	}
	return causes
}

func (f Filter) passes(e finding.Entry) bool {
	admits := func(wanted, value string) bool { return wanted == Any || wanted == value }
	verdict := cmp.Or(e.Triage.GetVerdict(), finding.NoVerdict)
	return admits(f.FS, e.Fs) && admits(f.Kind, e.Kind) && admits(f.Verdict, verdict) &&
		(f.Evidence == Any || slices.Contains(e.EvidenceKinds(), f.Evidence)) &&
		(f.Rule == Any && f.hasStatus(e) || f.Rule == e.HiddenBy) && mentions(e, f.Words)
}

func (f Filter) hasStatus(e finding.Entry) bool {
	switch f.Status {
	case "confirmed":
		// Whoever asks for the benign ones wants them, though that verdict hides them.
		return e.Shown() || e.Confirmed && f.Verdict == e.Triage.GetVerdict()
	case "predicted":
		return !e.Confirmed && e.HiddenBy == ""
	case "hidden":
		return e.HiddenBy != ""
	case "reopened":
		return e.Shown() && e.Reopens != nil
	default:
		return true
	}
}

func mentions(e finding.Entry, words string) bool {
	if words == "" {
		return true
	}
	said := slices.Concat([]string{e.Id, e.Group, e.Title, e.Field},
		e.Locations(), e.Race.GetCollidedLines(), e.Functions, e.StackFunctions())
	text := strings.ToLower(strings.Join(said, " "))
	lacks := func(word string) bool { return !strings.Contains(text, word) }
	return !slices.ContainsFunc(strings.Fields(strings.ToLower(words)), lacks)
}
