package bench

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// collided returns a race on a field between two functions, which a rule may hide.
func collided(after time.Duration, field, hiddenBy string, functions ...string) timedRace {
	side := func(function string) *messages.Side {
		return &messages.Side{Flags: uint32(trace.Write), Size: 4, Stack: []*messages.Frame{{Function: function}}}
	}
	return timedRace{&messages.Race{
		Confirmed: true, Field: field, HiddenBy: hiddenBy, Functions: functions,
		First: side(functions[0]), Second: side(functions[1]),
	}, after}
}

func reported(after time.Duration, first, second string) kcsanRace {
	printed := fmt.Sprintf(`BUG: KCSAN: data-race in %s / %s

write to 0xffff888100000050 of 4 bytes by task 41 on cpu 1:
 %[1]s+0x4d/0x60

write to 0xffff888100000050 of 4 bytes by task 42 on cpu 0:
 %[2]s+0x51/0x90

Reported by Kernel Concurrency Sanitizer on:
CPU: 0 PID: 42 Comm: executor Not tainted 6.9.0 #0
`, first, second)
	return kcsanRace{kcsan.Parse(strings.Split(printed, "\n"))[0], after, printed}
}

func TestAScoreCountsEachPairOnceAndNoneThatKCSANCannotSee(t *testing.T) {
	score, shown := timeline{collisions: []timedRace{
		collided(time.Second, "inode.a", "same-value", "f", "g"),
		collided(2*time.Second, "inode.b", "", "f", "g"),
		collided(3*time.Second, "inode.c", "data_race", "f", "h"),
		collided(4*time.Second, "", "same-value", "g", "h"),
	}}.score(9)
	if score.Runs != 9 || score.Pairs != 2 || score.Fields != 2 || fmt.Sprint(score.Seconds) != "[1 4]" || shown != 1 {
		t.Errorf("got %+v, with %d shown", score, shown)
	}
}

func TestStandingsSayWhenKCSANWasCaughtUpWithOrWhatWasMissed(t *testing.T) {
	j := judge{sites: &messages.SiteTable{}, timeline: timeline{
		collisions: []timedRace{
			collided(time.Second, "inode.a", "", "f", "g"), collided(time.Minute, "inode.a", "", "f", "h"),
		},
		predictions: []timedRace{collided(2*time.Second, "inode.b", "", "p", "q")},
	}}
	theirs := kcsanResult{races: []kcsanRace{reported(time.Second, "f", "g"), reported(time.Second, "f", "h")}}
	if s := j.compare(theirs); s.caughtUp != time.Minute || len(s.missed) > 0 || s.theirs.Fields != 1 {
		t.Errorf("with both matched: %+v", s)
	}
	theirs.races = append(theirs.races, reported(time.Second, "p", "q"), reported(time.Second, "x", "y"))
	s := j.compare(theirs)
	if s.caughtUp >= 0 || len(s.missed) != 2 || s.theirs.Pairs != 4 || s.theirs.Fields != 3 {
		t.Fatalf("with two missed: %+v", s)
	}
	for i, want := range []string{"predicted after 2s as shown", "no program came to the access in x"} {
		if got := s.reasons[s.missed[i]]; !strings.HasPrefix(got, want) {
			t.Errorf("%s: %s", s.missed[i], got)
		}
	}
}

func TestTheFirstMinutesMatchesAreCountedByStatus(t *testing.T) {
	j := judge{sites: &messages.SiteTable{}, timeline: timeline{
		collisions: []timedRace{
			collided(time.Second, "inode.a", "", "f", "g"), collided(2*time.Minute, "inode.a", "", "f", "h"),
			collided(time.Minute, "inode.b", "same-value", "p", "q"),
		},
		predictions: []timedRace{
			collided(time.Second, "inode.b", "", "p", "q"), collided(time.Second, "inode.b", "other-bits", "p", "r"),
		},
	}}
	var theirs kcsanResult
	for _, pair := range []string{"fg", "fh", "pq", "pr", "xy"} {
		theirs.races = append(theirs.races, reported(time.Second, pair[:1], pair[1:]))
	}
	matches := j.compare(theirs).matches
	for status, want := range map[string]string{matchShown: "1 of 2", matchHidden: "1 of 2", matchUnknown: "0 of 1"} {
		if got := inAMinute(matches, status); got != want {
			t.Errorf("%s: %s, not %s: %+v", status, got, want, matches)
		}
	}
}

func TestKCSANsResultSurvivesAFileAndCanBeCutShort(t *testing.T) {
	races := []kcsanRace{reported(time.Second, "f", "g"), reported(time.Minute, "f", "h")}
	text, err := kcsanResult{runs: 7, settings: "some", races: races}.save()
	if err != nil {
		t.Fatal(err)
	}
	loaded, err := loadKCSANResult(text)
	early := loaded.within(time.Second)
	if err != nil || loaded.runs != 7 || loaded.settings != "some" || len(loaded.races) != 2 ||
		len(early.races) != 1 || early.races[0].Title() != races[0].Title() {
		t.Errorf("got %+v: %v", loaded, err)
	}
	if _, err := loadKCSANResult([]byte(`{"reports": [{"printed": "nonsense"}]}`)); err == nil {
		t.Error("any text is taken for a report")
	}
}
