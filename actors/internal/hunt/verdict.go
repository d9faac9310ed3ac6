package hunt

import (
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// A Verdict is what a replay says of a race.
type Verdict string

// Only a collision proves a race, and only two accesses that ran and met can show a fix.
const (
	StillRaces   Verdict = "still races"
	Fixed        Verdict = "fixed"
	NotReached   Verdict = "not reached"
	Inconclusive Verdict = "inconclusive"
)

// A Judgement is a verdict with its grounds.
type Judgement struct {
	Verdict Verdict
	FixedBy []string // of marked, locked and ordered
	Reason  string
}

// Judge reads a trail. On the kernel that the race was found in, nothing can have fixed it.
func (t Trail) Judge(q *messages.Quarry, sameKernel bool) Judgement {
	var missed []string
	for side, reached := range t.Reached {
		if !reached {
			missed = append(missed, fmt.Sprintf("the %s in %s", map[bool]string{false: "read", true: "write"}[q.Sides[side].Writes], q.Sides[side].Function))
		}
	}
	switch {
	case t.Collision != nil:
		return Judgement{Verdict: StillRaces, Reason: t.Collision.First.Location() + " collided with " + t.Collision.Second.Location()}
	case t.Predicted:
		return Judgement{Verdict: Inconclusive, Reason: "nothing keeps the two accesses apart, but they did not collide"}
	case len(missed) > 0:
		return Judgement{Verdict: NotReached, Reason: "no run made " + strings.Join(missed, " or ")}
	case len(t.Guards) == 0:
		return Judgement{Verdict: NotReached, Reason: "both accesses ran, but never on one object from the calls that raced"}
	case sameKernel:
		return Judgement{Verdict: Inconclusive, Reason: "the two accesses did not collide, though this is the kernel in which they did"}
	}
	fixed := Judgement{Verdict: Fixed}
	var reasons []string
	for _, guard := range t.Guards {
		fixed.FixedBy, reasons = append(fixed.FixedBy, guard.Kind), append(reasons, guard.Text)
	}
	fixed.FixedBy, fixed.Reason = slices.Compact(slices.Sorted(slices.Values(fixed.FixedBy))), strings.Join(reasons, "; ")
	return fixed
}

// Given weighs the title of a failure of the kernel in one of the runs, if there was one. A run that is cut short may
// never come to the race, and a fix that deadlocks is none. What kept the accesses apart is still a fact.
func (j Judgement) Given(failure string) Judgement {
	if failure == "" || j.Verdict == StillRaces {
		return j
	}
	if j.Verdict == Fixed {
		j.Verdict = Inconclusive
	}
	j.Reason += "; the kernel failed in a run: " + failure
	return j
}
