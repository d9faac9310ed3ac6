package finding

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// A suppressionIndex finds the suppression that hides a race without trying them all. It files each under
// one literal piece of its pattern, and looks a name up by its substrings. Races share most of their names.
type suppressionIndex struct {
	suppressions []Suppression
	byLiteral    map[string][]int
	byName       map[string][]int // those whose pattern matches, for the names seen so far
}

func indexSuppressions(suppressions []Suppression) *suppressionIndex {
	x := &suppressionIndex{suppressions, map[string][]int{}, map[string][]int{}}
	for i, s := range suppressions {
		literal := x.rarest(s.pattern)
		x.byLiteral[literal] = append(x.byLiteral[literal], i)
	}
	return x
}

// rarest returns the piece of a pattern that has the fewest filed under it, and of those the longest.
func (x *suppressionIndex) rarest(p pattern) string {
	literals := append([]string{p.prefix, p.suffix}, p.pieces...)
	return slices.MinFunc(literals, func(a, b string) int {
		if a == "" || b == "" { // which is in every name
			return cmp.Compare(len(b), len(a))
		}
		return cmp.Or(cmp.Compare(len(x.byLiteral[a]), len(x.byLiteral[b])), cmp.Compare(len(b), len(a)))
	})
}

// hider returns the name of the first suppression that matches a race, or "".
func (x *suppressionIndex) hider(race *messages.Race) string {
	if len(x.suppressions) == 0 {
		return ""
	}
	candidates := slices.Clone(x.matching(race.Field))
	for _, frame := range slices.Concat(race.First.Stack, race.Second.Stack) {
		candidates = append(candidates, x.matching(frame.Function)...)
		candidates = append(candidates, x.matching(frame.File)...)
	}
	slices.Sort(candidates)
	for _, i := range slices.Compact(candidates) {
		if x.suppressions[i].Matches(race) {
			return x.suppressions[i].Name
		}
	}
	return ""
}

func (x *suppressionIndex) matching(name string) []int {
	found, known := x.byName[name]
	if known {
		return found
	}
	found = slices.Clone(x.byLiteral[""])
	for start := range len(name) {
		for end := start + 1; end <= len(name); end++ {
			found = append(found, x.byLiteral[name[start:end]]...)
		}
	}
	x.byName[name] = slices.DeleteFunc(found, func(i int) bool { return !x.suppressions[i].pattern.matches(name) })
	return x.byName[name]
}
