package finding

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Cause is one entry of a listing: a group, and after it those on other fields of its struct that only repeat it.
// It has no id, since which groups it joins changes as a campaign goes on.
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
		name, _, isMember := strings.Cut(group[0].Field, ".")
		if !isMember || slices.ContainsFunc(group, func(e Entry) bool { return e.Race == nil || !e.Shown() }) {
			causes = append(causes, Cause{group})
			continue
		}
		of := object{group[0].Fs, name}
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

// A mark is what two races with one cause share: both functions, or a writer with its locks.
type mark struct{ functions, writer, locks string }

func marksOf(race *messages.Race) []mark {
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
		for _, m := range marksOf(entry.Race) {
			marks[m] = true
		}
	}
	return marks
}

// repeats reports whether each of the group's races has one of some marks, so that joining it hides no other
// cause. A race that somebody has judged keeps its own line.
func (g Group) repeats(marks map[mark]bool) bool {
	return !slices.ContainsFunc(g, func(e Entry) bool {
		return e.isJudged() || !slices.ContainsFunc(marksOf(e.Race), func(m mark) bool { return marks[m] })
	})
}
