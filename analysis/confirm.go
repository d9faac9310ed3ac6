package analysis

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// ConfirmationTries is how many different schedules Confirmation has for a prediction.
const ConfirmationTries = 3

const (
	// Each hold makes the run stray from the one that predicted the next, so few go together.
	maxTogether = 6

	// Long enough for the other threads to run all their calls.
	briefUS = 50_000
	// Long enough for the journal's and the flusher's timers, and XFS's of 30 s.
	patientUS = 35_000_000

	// The guest has room for 16 holds, and takes a run of 600 s for hung.
	maxHolds       = 16
	maxInheritedUS = 300_000_000
)

// Confirmation returns a schedule that should make the first of some predicted
// races collide, and the races that it aims at. All come from one run, and have
// had the same number of earlier tries.
//
// The first two tries repeat the run and hold the earlier access, which keeps
// its context there until the later comes: first for several races at once, then
// alone and with patience. That fails if the held context has a lock that the other
// needs on its way, so the last try holds whichever side comes first, under new delays.
func Confirmation(races []*messages.Race, try int) (*messages.Schedule, []*messages.Race) {
	race := races[0]
	schedule := proto.CloneOf(race.Schedule)
	switch try {
	case 0:
		var holds []*messages.Hold
		holds, races = together(races)
		return extended(schedule, holds...), races
	case 1:
		return extended(schedule, hold(race.First, race.Second, 3, patientUS)), races[:1]
	default:
		schedule.Seed, schedule.Holds = schedule.Seed+1, nil
		for _, sides := range [][2]*messages.Side{{race.Second, race.First}, {race.First, race.Second}} {
			h := hold(sides[0], sides[1], 8, briefUS)
			h.Skip -= min(h.Skip, 3)
			schedule.Holds = append(schedule.Holds, h)
		}
		schedule.Holds = slices.CompactFunc(schedule.Holds, func(a, b *messages.Hold) bool { return a.Pc == b.Pc })
		return schedule, races[:1]
	}
}

// extended adds holds to those of the predicting run, which it needs to repeat.
// They give way at the same site, and all of them if the run would take too long.
func extended(schedule *messages.Schedule, holds ...*messages.Hold) *messages.Schedule {
	kept := slices.DeleteFunc(schedule.Holds, func(h *messages.Hold) bool { return holdsAt(holds, h.Pc) })
	var waitUS uint64
	for _, h := range kept {
		waitUS += uint64(h.Tries) * uint64(h.PatienceUs)
	}
	if len(kept)+len(holds) > maxHolds || waitUS > maxInheritedUS {
		kept = nil
	}
	schedule.Holds = slices.Concat(kept, holds)
	return schedule
}

func holdsAt(holds []*messages.Hold, pc uint32) bool {
	return slices.ContainsFunc(holds, func(h *messages.Hold) bool { return h.Pc == pc })
}

// together gives a hold to as many races as can have one. A site has room for one.
func together(races []*messages.Race) (holds []*messages.Hold, aimed []*messages.Race) {
	for _, race := range races {
		if !holdsAt(holds, race.First.Pc) && len(aimed) < maxTogether {
			holds, aimed = append(holds, hold(race.First, race.Second, 2, briefUS)), append(aimed, race)
		}
	}
	return holds, aimed
}

func hold(held, partner *messages.Side, tries, patienceUS uint32) *messages.Hold {
	return &messages.Hold{Pc: held.Pc, Partner: partner.Pc, Skip: held.Visit, Tries: tries, PatienceUs: patienceUS}
}
