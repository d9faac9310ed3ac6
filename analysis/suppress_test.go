package analysis_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fsrace/fsrace/analysis"
)

func sorterOf(t *testing.T, text string) *analysis.Sorter {
	suppressions, err := analysis.ParseSuppressions("s", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return &analysis.Sorter{Suppressions: suppressions}
}

func TestTheFirstPatternThatMatchesAsARegexpHidesARace(t *testing.T) {
	for seed := range uint64(2000) {
		random := rand.New(rand.NewPCG(seed, 0))
		word := func(letters string, most int) (text string) {
			for range 1 + random.IntN(most) {
				text += string(letters[random.IntN(len(letters))])
			}
			return text
		}
		field, text, want := word("ab", 5), "", ""
		for range 4 {
			pattern := []string{"", "^"}[random.IntN(2)] + word("aabb*", 5) + []string{"", "$"}[random.IntN(2)]
			text += "field:" + pattern + "\n"
			if want == "" && regexp.MustCompile(strings.ReplaceAll(pattern, "*", ".*")).MatchString(field) {
				want = "field:" + pattern
			}
		}
		if got := sorterOf(t, text).Sort(raceOn(field, "w", "r"), nil).HiddenBy; got != want {
			t.Fatalf("seed %d: %s is hidden by %q, and not by %q, of:\n%s", seed, field, got, want, text)
		}
	}
}

func TestAFullFileOfSuppressionsIsQuick(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < 1<<20-100; i++ {
		fmt.Fprintf(&text, "race:demo_function_*x%d$\n", i)
	}
	began, sorter, hidden := time.Now(), sorterOf(t, text.String()), 0
	for i := range 5000 {
		race := raceOn("inode.i_size", fmt.Sprint("demo_function_", "xy"[i%2:i%2+1], i), "r")
		if !sorter.Sort(race, nil).Shown() {
			hidden++
		}
	}
	// Trying each suppression on each race takes minutes, and the index a fifth of a second.
	if rules := len(sorter.Rules()); hidden != 2500 || rules < 30_000 || time.Since(began) > 10*time.Second {
		t.Errorf("%d rules hide %d races in %v", rules, hidden, time.Since(began))
	}
}

func TestSuppressionsFromAWordProcessor(t *testing.T) {
	race := raceOn("inode.i_size", "w", "r")
	race.First.Stack[1].File = "fs/fs-writeback.c"
	for _, line := range []string{
		"race:fs\u2013writeback.c", "race:fs\u2011writeback.c", "race:fs\u2212writeback.c",
		"race：fs-writeback.c＃why",
		"\u00a0race:\u00a0fs-writeback.c\u202f# why", "race:\u200bfs-write\u00adback.c\u200e",
	} {
		if got := sorterOf(t, line).Sort(race, nil).HiddenBy; got != "race:fs-writeback.c" {
			t.Errorf("with %q the race is hidden by %q", line, got)
		}
	}
}
