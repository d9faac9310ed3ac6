// Package prose words counts and lists, for everything that fsrace prints.
package prose

import (
	"fmt"
	"strings"

	"github.com/dustin/go-humanize/english"
)

// Plural returns a count with its noun, as in "1 run", "2 crashes" and "3 uses after free".
func Plural[N int | uint32 | uint64](n N, noun string) string {
	if n == 1 {
		return "1 " + noun
	}
	if head, rest, found := strings.Cut(noun, " after "); found {
		return Plural(n, head) + " after " + rest
	}
	return fmt.Sprint(n, " ", english.PluralWord(0, noun, ""))
}

// List returns "a, b and c".
func List(items []string) string { return english.WordSeries(items, "and") }
