package finding

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Cause is one entry of a listing: a group, and after it those that only repeat it. Those are races on other fields
// of its struct, or breaches that came about alike. It has no id, since what it joins changes as a campaign goes on.
type Cause []Group

// ByCause joins each group to the first before it that it repeats, and otherwise keeps their order.
func ByCause(groups []Group) (causes []Cause) {
	type object struct{ fs, name string }
	type head struct {
		index int // in causes
		marks map[mark]bool
	}
	heads := map[object][]head{}
	for _, group := range groups {
		of := object{group[0].Fs, subjectOf(group[0])}
		if of.name == "" || slices.ContainsFunc(group, func(e Entry) bool { return !e.Shown() }) {
			causes = append(causes, Cause{group})
			continue
		}
		if i := slices.IndexFunc(heads[of], func(h head) bool { return group.repeats(h.marks) }); i >= 0 {
			joined := &causes[heads[of][i].index]
			*joined = append(*joined, group)
			continue
		}
		heads[of] = append(heads[of], head{len(causes), group.marks()})
		causes = append(causes, Cause{group})
	}
	return causes
}

// subjectOf returns the struct of a race or the kind of a breach. No other finding is ever joined.
func subjectOf(e Entry) string {
	if name, _, isMember := strings.Cut(e.Field, "."); isMember && e.Race != nil {
		return name
	}
	return e.Breach.GetKind()
}

// A mark is what two findings with one cause share. For races that is both functions, or a writer with its locks.
// For breaches it is the calls that met, or what was said of the image.
type mark struct{ functions, writer, locks, calls, complaint string }

func marksOf(e Entry) []mark {
	if e.Race != nil {
		return marksOfRace(e.Race)
	}
	seen, calls, _ := strings.Cut(e.Title, ", if ")
	switch {
	case e.Kind == messages.KindDamagedImage:
		return []mark{{complaint: seen}}
	case len(e.Breach.Intruders) > 0:
		return []mark{{calls: e.Breach.Witness + ": " + strings.TrimPrefix(calls, "the I/O of ")}}
	default:
		return nil
	}
}

func marksOfRace(race *messages.Race) []mark {
	marks := []mark{{functions: strings.Join(race.Functions, " ")}}
	for _, side := range []*messages.Side{race.First, race.Second} {
		if side != nil && side.Writes() && side.Function() != "" {
			locks := slices.Compact(slices.Sorted(slices.Values(side.LockNames())))
			marks = append(marks, mark{writer: side.Function(), locks: strings.Join(locks, ",")})
		}
	}
	return marks
}

func (g Group) marks() map[mark]bool {
	marks := map[mark]bool{}
	for _, entry := range g {
		for _, m := range marksOf(entry) {
			marks[m] = true
		}
	}
	return marks
}

// repeats reports whether each of the group's findings has one of some marks, so that joining it hides no other
// cause. One that somebody has judged keeps its own line.
func (g Group) repeats(marks map[mark]bool) bool {
	return !slices.ContainsFunc(g, func(e Entry) bool {
		return e.isJudged() || !slices.ContainsFunc(marksOf(e), func(m mark) bool { return marks[m] })
	})
}
