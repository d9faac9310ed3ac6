package race

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

const (
	// Each hold makes the run stray from the one that predicted the next, so more gain little. And
	// what such a run predicts in turn needs room for holds of its own.
	minTogether, maxTogether = 2, 13

	// Long enough for the other threads to run all their calls.
	briefUS = 50_000
	// Long enough for the journal's and the flusher's timers, and XFS's of 30 s.
	patientUS = 35_000_000

	// The rest of a confirmation would repeat what has been seen, and a trial runs
	// to the end anyway. This many records are a few calls, in which the sides go on.
	recordsAfterHold = 15_000

	// The guest takes a run of 600 s for hung.
	maxInheritedUS = 300_000_000
)

// Plan repeats the run that predicted a race, up to the first hold. Only the last schedule has new delays.
// A race that a rule hides gets only the best two.
func (Oracle) Plan(candidate *messages.Finding) (schedules []*messages.Schedule) {
	race := candidate.Race
	if !race.Blocked {
		schedules = append(schedules, holdBriefly(race.Schedule, []*messages.Race{race}), holdFirst(race))
	}
	for _, gate := range race.Gates {
		schedules = append(schedules, throughGate(race, gate))
	}
	schedules = append(schedules, holdEither(race))
	for _, schedule := range schedules {
		schedule.Coda = recordsAfterHold
	}
	if race.HiddenBy != "" {
		return schedules[:min(2, len(schedules))]
	}
	return schedules
}

// PlanTogether holds briefly for as many races as one run can try, and ends that run soon after the last.
// Each is less likely to collide than on its own, but more do.
func (o Oracle) PlanTogether(candidates []*messages.Finding) (schedule *messages.Schedule, aimed []*messages.Finding) {
	if first := candidates[0]; first.Race.Blocked {
		schedule = o.Plan(first)[0]
		aimed = candidates[:1]
	} else {
		var leaders []*messages.Race
		leaders, aimed = together(candidates)
		schedule = holdBriefly(first.Schedule, leaders)
		schedule.Coda = recordsAfterHold
	}
	for _, candidate := range aimed {
		schedule.Deadline = max(schedule.Deadline, deadline(candidate.Race.Second.Seq))
	}
	return schedule, aimed
}

// holdBriefly keeps the earlier side of each race at its access, for not much longer than the later took to come.
func holdBriefly(predicting *messages.Schedule, races []*messages.Race) *messages.Schedule {
	var holds []*messages.Hold
	for _, race := range races {
		holds = append(holds, hold(race.First, race.Second, 3, soonUS(race.Second.Seq-race.First.Seq)))
	}
	return extended(predicting, holds...)
}

// Routine reports whether a race is hidden for what its two accesses do, as most are.
// Its collision would hardly change that, or tell anybody anything.
func Routine(race *messages.Finding) bool {
	return slices.Contains([]string{"same-value", "other-bits", "sequence-count", "bit-lock"}, race.HiddenBy)
}

// MayBeShown reports whether a finding is a race that no rule hides, or would not if it collided.
func MayBeShown(f *messages.Finding) bool {
	return f.Race != nil && (f.HiddenBy == "" || f.HiddenBy == "hand-over")
}

// StandingHold returns a hold for a prediction that its own run could not confirm, which
// any other program can carry. It waits at the side that is in the fewest ways.
func StandingHold(race *messages.Race) *messages.Hold {
	held, partner := race.Second, race.First
	if !partner.Writes() || held.Writes() && len(partner.Locks) < len(held.Locks) {
		held, partner = partner, held
	}
	return &messages.Hold{Pc: held.Pc, Partner: partner.Pc, Tries: 3, PatienceUs: patientUS}
}

// holdFirst keeps the earlier side at its access until the later comes.
func holdFirst(race *messages.Race) *messages.Schedule {
	return extended(race.Schedule, hold(race.First, race.Second, 3, patientUS))
}

// throughGate reverses the two. The earlier side waits where it is in nobody's
// way, until the later is held at its access.
func throughGate(race *messages.Race, gate *messages.Gate) *messages.Schedule {
	return extended(race.Schedule, gated(race, gate, 4, briefUS)...)
}

func gated(race *messages.Race, gate *messages.Gate, tries, patienceUS uint32) []*messages.Hold {
	second := hold(race.Second, race.First, tries, patienceUS)
	second.Skip = gate.PartnerVisit
	second.Address = race.Second.Address
	return []*messages.Hold{second, {
		Pc: gate.Pc, Partner: second.Pc, Skip: gate.Visit, Tries: 1, PatienceUs: patientUS,
		Mode: messages.HoldMode_HOLD_MODE_GATE,
	}}
}

// holdEither holds whichever side comes first, under new delays.
func holdEither(race *messages.Race) *messages.Schedule {
	schedule := proto.CloneOf(race.Schedule)
	schedule.Seed++
	schedule.Holds = nil
	schedule.Deadline = 0
	for _, sides := range [][2]*messages.Side{{race.Second, race.First}, {race.First, race.Second}} {
		if h := hold(sides[0], sides[1], 8, briefUS); !messages.HoldsAt(schedule.Holds, h.Pc) {
			h.Skip -= min(h.Skip, 3)
			schedule.Holds = append(schedule.Holds, h)
		}
	}
	return schedule
}

// extended adds holds to those of the predicting run, which it needs to repeat.
// They give way at the same site, and all of them if the run would take too long.
func extended(schedule *messages.Schedule, holds ...*messages.Hold) *messages.Schedule {
	schedule = proto.CloneOf(schedule)
	kept := slices.DeleteFunc(schedule.Holds, func(h *messages.Hold) bool { return messages.HoldsAt(holds, h.Pc) })
	var waitUS uint64
	for _, h := range kept {
		waitUS += uint64(h.Tries) * uint64(h.PatienceUs)
	}
	if len(kept)+len(holds) > messages.MaxHolds || waitUS > maxInheritedUS {
		kept = nil
	}
	schedule.Holds = slices.Concat(kept, holds)
	schedule.Deadline = 0
	return schedule
}

func roomIn(schedule *messages.Schedule) int {
	return max(minTogether, min(maxTogether, messages.MaxHolds-len(schedule.GetHolds())))
}

// together returns the races that get a hold, and all that those serve. A site has room for
// one, which serves all races with that very access by waiting for the last partner.
func together(candidates []*messages.Finding) (leaders []*messages.Race, aimed []*messages.Finding) {
	room := roomIn(candidates[0].Schedule)
	last := map[uint32]*messages.Race{} // by site
	for _, candidate := range candidates {
		race := candidate.Race
		other := last[race.First.Pc]
		if race.Blocked || other == nil && len(last) == room || other != nil && other.First.Seq != race.First.Seq {
			continue
		}
		aimed = append(aimed, candidate)
		if other == nil || race.Second.Seq > other.Second.Seq {
			last[race.First.Pc] = race
		}
	}
	for _, candidate := range aimed {
		if last[candidate.Race.First.Pc] == candidate.Race {
			leaders = append(leaders, candidate.Race)
		}
	}
	return leaders, aimed
}

// soonUS is about three times what the later side took to come. While a hold waits in
// vain, the other threads use up their calls, and nobody is left to meet the next.
func soonUS(distance uint32) uint32 { return min(briefUS, 100+distance*3/10) }

func hold(held, partner *messages.Side, tries, patienceUS uint32) *messages.Hold {
	return &messages.Hold{Pc: held.Pc, Partner: partner.Pc, Skip: held.Visit, Tries: tries, PatienceUs: patienceUS}
}
