package finding

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/prose"
)

// Kinds are those that this version finds, in the order in which a summary names them.
var Kinds = []string{
	messages.KindUseAfterFree, messages.KindDataLoss, messages.KindDamagedImage, messages.KindDeadlock,
	messages.KindWrongResult, messages.KindCrash, messages.KindDataRace,
}

// Noun is what a sentence calls a finding of some kind.
func Noun(kind string) string {
	if kind == messages.KindDataRace {
		return "race"
	}
	return strings.ReplaceAll(kind, "-", " ")
}

// A Census counts findings by their kind.
type Census map[string]int

// CensusOf counts all the entries that it is given.
func CensusOf(entries []Entry) Census {
	c := Census{}
	for _, entry := range entries {
		c[entry.Kind]++
	}
	return c
}

// Kinds returns those that it has: harm first, and of that the kinds that this version knows.
func (c Census) Kinds() []string {
	return slices.SortedFunc(maps.Keys(c), func(a, b string) int {
		i, j := slices.Index(Kinds, a), slices.Index(Kinds, b)
		return cmp.Or(
			Prefer(a != messages.KindDataRace, b != messages.KindDataRace),
			Prefer(i >= 0, j >= 0), cmp.Compare(i, j), cmp.Compare(a, b))
	})
}

// Phrases has one for each of the Kinds, such as "2 deadlocks".
func (c Census) Phrases() (phrases []string) {
	for _, kind := range c.Kinds() {
		phrases = append(phrases, prose.Plural(c[kind], Noun(kind)))
	}
	return phrases
}

// String returns "1 use after free, 2 deadlocks and 5 races", or else "0 findings".
func (c Census) String() string { return cmp.Or(prose.List(c.Phrases()), "0 findings") }
