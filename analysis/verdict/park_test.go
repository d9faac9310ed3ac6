package verdict_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/verdict"
	"github.com/fsrace/fsrace/messages"
)

// lucky crashes under one seed of delays, or if rmdir comes while the work that mkdir left is parked at line 3.
func lucky(r *messages.RunRequested) *messages.Sighting {
	sighting := &messages.Sighting{Reached: []bool{true}}
	if !withBothCalls(r, 0) {
		return sighting
	}
	mkdir, rmdir := uint32(fixture.CallOf(r.Program, "mkdir")), uint32(fixture.CallOf(r.Program, "rmdir"))
	happens := r.Schedule.Seed == 1
	for _, park := range r.Schedule.Parks() {
		happens = park.Pc == fixture.At(3) && park.Call == mkdir && mkdir < rmdir && rmdir < park.Until
	}
	if happens {
		sighting.Finding = &messages.Finding{Kind: messages.KindCrash, Confirmed: true}
	}
	for line := 1; line <= 3 && r.Goal == messages.Goal_GOAL_SCOUT; line++ {
		park := &messages.Hold{Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: fixture.At(line), Call: mkdir}
		sighting.Gaps = append(sighting.Gaps,
			&messages.Gap{Id: uint32(line), Park: park, Victim: mkdir, InBackground: true})
	}
	return sighting
}

func TestHarmThatCameByLuckIsGivenAPark(t *testing.T) {
	found := &messages.Finding{
		Kind: messages.KindCrash, Confirmed: true, Schedule: &messages.Schedule{Seed: 1, MeanGap: 64},
		Program: fixture.Program(t, `1: unlink("c")`, `1: mkdir("a", 0755)`, `1: rmdir("a")`),
	}
	sites := fixture.Build("put: a();", "put: b();", "put: c();")
	for _, m := range []*messages.Minimised{verdict.Minimise(lucky, found, sites), verdict.Measure(lucky, found, sites)} {
		if parks := m.Smallest().Schedule.Parks(); len(parks) != 1 || m.Hits != m.Runs || m.CallsBefore != 3 {
			t.Errorf("got %v", m)
		}
	}
}
