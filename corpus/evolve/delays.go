package evolve

import (
	"math/rand/v2"

	"github.com/fsrace/fsrace/messages"
)

// Delays returns a random schedule. The gaps range from a few accesses, which
// splits short critical sections, to thousands, which reorders whole calls.
func Delays(random *rand.Rand) *messages.Schedule {
	s := &messages.Schedule{Seed: random.Uint64(), MeanGap: 32 << random.IntN(7), MaxDelay: 2 << random.IntN(3)}
	// Naps stretch one side out over the other's work: a commit over many calls,
	// or a call over a whole writeback. They cost more, and so come further apart.
	if random.IntN(3) == 0 {
		s.Delayed = messages.Delayed(random.IntN(len(messages.Delayed_name)))
		s.NapUs = 10 << random.IntN(5)
		s.MeanGap = 256 << random.IntN(4)
	}
	switch random.IntN(4) {
	case 0:
		s.Unit = messages.DelayUnit_DELAY_UNIT_BLOCK
	case 1:
		s.Unit = messages.DelayUnit_DELAY_UNIT_FUNCTION
		s.MeanGap /= 4
	default:
	}
	return s
}
