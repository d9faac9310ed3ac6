package verdict

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/change"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/focus"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/messages"
)

// An old finding mostly happens in the base at the first or the second.
const triesInBase = 4

// A Comparison holds a patched kernel's findings against its base.
type Comparison struct {
	Change *change.Change
	Focus  *focus.Focus // on the functions that it changes

	patched, base *messages.SiteTable
	compared      map[string]compared // by finding
}

type compared struct {
	Suspect
	entry finding.Entry // the variant that was replayed
}

// NewComparison takes the site tables of the two kernels.
func NewComparison(base, patched *messages.SiteTable) *Comparison {
	c := change.Between(base, patched)
	return &Comparison{
		Change: c, Focus: focus.OnChange(patched, c), patched: patched, base: base, compared: map[string]compared{},
	}
}

// Pending picks, of the variants of the shown findings, those to replay in the base. A patch may do harm far from
// its own lines, so all harm is among them, and comes first. A race of the changed code is taken at its
// lines that are closest to the patch, since its two functions may have raced at others all along.
func (c *Comparison) Pending(variants []finding.Entry) (pending []finding.Entry) {
	seen := map[string]bool{}
	for _, entry := range slices.SortedStableFunc(slices.Values(variants), c.closer) {
		earlier, replayed := c.compared[entry.Id]
		isDue := !replayed || c.closer(entry, earlier.entry) < 0 && !earlier.Blame().Fails()
		if !seen[entry.Id] && isDue && !c.Focus.Excludes(entry.Finding) {
			pending = append(pending, entry)
		}
		seen[entry.Id] = true
	}
	return pending
}

func (c *Comparison) closer(a, b finding.Entry) int {
	return cmp.Or(
		finding.Prefer(a.Harmful(), b.Harmful()),
		cmp.Compare(c.Focus.Closeness(b.Finding), c.Focus.Closeness(a.Finding)))
}

// Compare replays a pending finding in the base. Harm must have been minimised or measured,
// since it takes more runs to rule out the rarer it is. If the runner stops, the finding stays pending.
func (c *Comparison) Compare(entry finding.Entry, base Runner) {
	file := FileOf(entry, c.patched)
	file.Quarry = c.Change.InBase(file.Quarry)
	if race := entry.Race; race != nil {
		// Other paths to the same two lines may always have had a lock.
		file.Quarry.Sides[0].Callers = c.Change.Unchanged(race.First.Stack)
		file.Quarry.Sides[1].Callers = c.Change.Unchanged(race.Second.Stack)
	}
	stopped := false
	replayed := Replay(func(request *messages.RunRequested) *messages.Sighting {
		sighting := base(request)
		stopped = stopped || sighting == nil
		return sighting
	}, file, ReplayOptions{Times: 1, Tries: triesInBase})
	switch {
	case stopped:
	case entry.Harmful():
		c.compared[entry.Id] = compared{c.suspectHarm(entry, replayed), entry}
	default:
		c.compared[entry.Id] = compared{c.suspectRace(entry, replayed), entry}
	}
}

// suspectHarm counts it as the patch's only if the base lacks its line, or survives more runs than chance explains.
func (c *Comparison) suspectHarm(entry finding.Entry, replayed Replayed) Suspect {
	newLine := crash.SignatureOf(entry.Title, c.patched).IsForeignTo(c.base)
	return Suspect{Harmful: true, InBase: replayed.Verdict.Recurs(), Absent: newLine || replayed.Absent}
}

func (c *Comparison) suspectRace(entry finding.Entry, replayed Replayed) Suspect {
	unguarded := replayed.Verdict == Inconclusive && len(replayed.FixedBy) == 0
	s := Suspect{InBase: replayed.Verdict.Recurs() || unguarded, Guards: replayed.FixedBy}
	for _, side := range []*messages.Side{entry.Race.First, entry.Race.Second} {
		isNew := c.Change.IsNew(side)
		s.NewWriter = s.NewWriter || isNew && side.Writes()
		s.NewReader = s.NewReader || isNew && !side.Writes()
	}
	return s
}

// Blame returns a finding as it was replayed, given all findings of its group.
// Until it has been replayed, harm is Unclear and a race is Old.
func (c *Comparison) Blame(entry finding.Entry, group []finding.Entry) Blamed {
	known, replayed := c.compared[entry.Id]
	if !replayed {
		return Blamed{Entry: entry, Blame: Suspect{Harmful: entry.Harmful(), InBase: !entry.Harmful()}.Blame()}
	}
	known.FieldRaced = slices.ContainsFunc(group, func(other finding.Entry) bool {
		return other.HiddenBy == "" && (!c.Focus.Has(other.Finding) || c.compared[other.Id].InBase)
	})
	return Blamed{Entry: withLinesOf(known.entry, entry), Blame: known.Blame()}
}

// withLinesOf gives a variant of a race all the lines at which that has collided by now.
func withLinesOf(variant, whole finding.Entry) finding.Entry {
	if variant.Race != nil {
		variant.Finding = proto.CloneOf(variant.Finding)
		variant.Race.CollidedLines = whole.Race.GetCollidedLines()
	}
	return variant
}
