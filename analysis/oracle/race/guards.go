package race

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/explain"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// The kinds of guard that keep two accesses from being a race.
const (
	Marked  = "marked"
	Locked  = "locked"
	Ordered = "ordered"
)

// A guardedMeeting is a meeting with what kept it from being a race, and with the race that it would have been.
type guardedMeeting struct {
	*messages.Guard
	meeting conflict.Meeting
	race    *messages.Race
}

// counts takes a marking in whichever call. Other callers than those that raced may always have had a lock.
func (g guardedMeeting) counts(sameCallers bool) bool { return sameCallers || g.Kind == Marked }

// guardsOf takes the rule that hid the race, if one did. What that rule stands for was there before, and is no guard.
func guardsOf(run *conflict.Run, meetings []conflict.Meeting, hiddenBy string) (guarded []guardedMeeting) {
	var cases []explain.Case
	for _, m := range meetings {
		cases = append(cases, identify(run, m.Conflict))
	}
	describe(run, cases)
	for i, m := range meetings {
		guard := &messages.Guard{
			Kind: Ordered, Text: "one access always came after the other, however long that was held",
		}
		if text := marking(m.Conflict, hiddenBy); text != "" {
			guard = &messages.Guard{Kind: Marked, Text: text}
		} else if m.Excluded && hiddenBy != "sequence-count" {
			guard = &messages.Guard{Kind: Locked, Text: exclusion(cases[i].Race)}
		}
		guarded = append(guarded, guardedMeeting{guard, m, cases[i].Race})
	}
	return guarded
}

// marking says how the kernel tolerates two accesses, if it does so in a way that it did not before.
func marking(c conflict.Conflict, hiddenBy string) string {
	switch {
	case (c.A.Flags & c.B.Flags).Has(trace.Marked):
		return "both accesses are marked"
	case (c.A.Flags | c.B.Flags).Has(trace.InDataRace) && hiddenBy != "data_race":
		return "an access is marked with data_race()"
	default:
		return ""
	}
}

func exclusion(race *messages.Race) string {
	var common []string
	for _, lock := range race.First.Locks {
		excludes := func(other *messages.HeldLock) bool {
			return other.Name == lock.Name && (!other.Shared || !lock.Shared)
		}
		if slices.ContainsFunc(race.Second.Locks, excludes) {
			common = append(common, lock.Name)
		}
	}
	if len(common) == 0 {
		return "both accesses are on one processor, and neither can displace the other"
	}
	return "both sides hold " + strings.Join(slices.Compact(common), " and ")
}
