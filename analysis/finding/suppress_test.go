package finding_test

import (
	"fmt"
	"math/rand/v2"
	"regexp"
	"strings"
	"testing"
	"time"

	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/messages"
)

func sorterOf(t *testing.T, text string) *finding.Sorter {
	suppressions, err := finding.ParseSuppressions("s", strings.NewReader(text))
	if err != nil {
		t.Fatal(err)
	}
	return &finding.Sorter{Suppressions: suppressions}
}

func TestSuppressions(t *testing.T) {
	race := fixture.RaceOn("inode.i_size", "demo_write", "demo_stat")
	global := fixture.RaceOn("nr_demos", "demo_write", "demo_stat")
	for line, want := range map[string][2]bool{
		"race:demo_write": {true, true}, "race:mo_wr": {true, true}, "race:^mo_wr": {}, "race:^demo_*te$": {true, true},
		"race:demo.write": {}, "race:fs/open.c": {true, true}, "race:vfs_caller": {true, true},
		"race_top:vfs_caller": {}, "race_top:demo_stat": {true, true}, "race_top:helper": {true, true},
		"race:nr_demos": {false, true}, "race:i_size": {},
		"field:^inode.i_size$": {true, false}, "field:demo_write": {},
		"\ufeff\t field : inode.* # known\r\n\r\nmutex:other\r\n": {true, false},
	} {
		suppressions, err := finding.ParseSuppressions("s", strings.NewReader(line))
		if err != nil || len(suppressions) != 1 {
			t.Fatalf("%q: got %v, %v", line, suppressions, err)
		}
		if got := [2]bool{suppressions[0].Matches(race), suppressions[0].Matches(global)}; got != want {
			t.Errorf("%q matches a member and a global: %v, want %v", line, got, want)
		}
	}
	for text, want := range map[string]string{
		"\nrace": "s:2: race: needs one pattern", "race:a b": "s:1:", "racy:a": `s:1: "racy" is no kind`,
	} {
		_, err := finding.ParseSuppressions("s", strings.NewReader(text))
		if err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("%q: got %v, want %q", text, err, want)
		}
	}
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
		if got := sorterOf(t, text).Sort(fixture.RaceOn(field, "w", "r").AsFinding(), nil).HiddenBy; got != want {
			t.Fatalf("seed %d: %s is hidden by %q, and not by %q, of:\n%s", seed, field, got, want, text)
		}
	}
}

func TestAFullFileOfSuppressionsIsQuick(t *testing.T) {
	var text strings.Builder
	for i := 0; text.Len() < 1<<20-100; i++ {
		fmt.Fprintf(&text, "race:demo_function_*x%d$\n", i)
	}
	began := time.Now()
	sorter := sorterOf(t, text.String())
	hidden := 0
	for i := range 5000 {
		race := fixture.RaceOn("inode.i_size", fmt.Sprint("demo_function_", "xy"[i%2:i%2+1], i), "r")
		if !sorter.Sort(race.AsFinding(), nil).Shown() {
			hidden++
		}
	}
	// Trying each suppression on each race takes minutes, and the index a fifth of a second.
	if rules := len(sorter.Rules()); hidden != 2500 || rules < 30_000 || time.Since(began) > 10*time.Second {
		t.Errorf("%d rules hide %d races in %v", rules, hidden, time.Since(began))
	}
}

func TestSuppressionsFromAWordProcessor(t *testing.T) {
	race := fixture.RaceOn("inode.i_size", "w", "r")
	race.First.Stack[1].File = "fs/fs-writeback.c"
	for _, line := range []string{
		"race:fs\u2013writeback.c", "race:fs\u2011writeback.c", "race:fs\u2212writeback.c",
		"race：fs-writeback.c＃why",
		"\u00a0race:\u00a0fs-writeback.c\u202f# why", "race:\u200bfs-write\u00adback.c\u200e",
	} {
		if got := sorterOf(t, line).Sort(race.AsFinding(), nil).HiddenBy; got != "race:fs-writeback.c" {
			t.Errorf("with %q the race is hidden by %q", line, got)
		}
	}
}

func FuzzSuppressions(f *testing.F) {
	f.Add("\ufeffrace:^ext4_*$ # why\r\n\n\tfield: inode.i_state\nrace_top:a\nmutex:x")
	located := regexp.MustCompile(`^s:(\d+:| larger)`)
	side := &messages.Side{Stack: []*messages.Frame{{Function: "f", File: "fs/f.c"}}}
	f.Fuzz(func(t *testing.T, text string) {
		suppressions, err := finding.ParseSuppressions("s", strings.NewReader(text))
		if err != nil && !located.MatchString(err.Error()) {
			t.Fatalf("the error names no line: %v", err)
		}
		for _, s := range suppressions {
			again, err := finding.ParseSuppressions("s", strings.NewReader(s.Name))
			race := &messages.Race{Field: "a.b", First: side, Second: side}
			if err != nil || len(again) != 1 || again[0].Matches(race) != s.Matches(race) {
				t.Fatalf("%q is not read back as it was: %v", s.Name, err)
			}
		}
	})
}

func TestNoSuppressionHidesACrash(t *testing.T) {
	sorter := sorterOf(t, "race:*\nrace_top:*\nfield:*")
	if !sorter.Sort(fixture.Crash("hang"), nil).Shown() {
		t.Error("the crash is hidden")
	}
	if sorter.Sort(fixture.RaceOn("inode.i_size", "w", "r").AsFinding(), nil).Shown() {
		t.Error("the race is shown")
	}
}
