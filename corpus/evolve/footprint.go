package evolve

import (
	"math"
	"math/bits"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// A runSet has a bit for each of a footprint's latest runs.
type runSet uint64

const runsInASet = 64

// footprints know what each variation does to its victim's file, and so at which steps it makes a difference.
type footprints struct {
	byPairing map[pairing]*messages.Footprint // none is ever changed, so saved states share them
	steps     map[uint32]int                  // by FileUse: how many known steps follow it
}

func newFootprints() footprints {
	return footprints{map[pairing]*messages.Footprint{}, map[uint32]int{}}
}

// add takes the uses of one run's intruders.
func (fs footprints) add(of pairing, uses []uint32) {
	earlier := fs.byPairing[of]
	f := &messages.Footprint{
		Variation: uint32(of.variation), Victim: of.call, Runs: earlier.GetRuns() + 1, Uses: map[uint32]uint64{},
	}
	for use, runs := range earlier.GetUses() {
		if runs<<1 != 0 {
			f.Uses[use] = runs << 1
		}
	}
	for _, use := range uses {
		f.Uses[use] |= 1
	}
	fs.byPairing[of] = f
}

// risk is how likely a variation is to do harm at a step. It must conflict with what the victim has just done, or it
// would do the same at the step before. It must need no lock that is held, and had best conflict with something later.
//
// Runs that were parked elsewhere found the file in another state, and so may not show that. The guess is for those.
func (fs footprints) risk(of pairing, step *messages.Gap) (shown, guess float64) {
	const unknown = 0.5
	f := fs.byPairing[of]
	// A folio's lock is mostly taken late, once much else has been done, and is often another folio's.
	isFolio := func(use uint32) bool { return messages.FileUse(use).Changing(false) == messages.FolioLock }
	later := conflicts(f, step.UsedLater...)
	keptOut := conflicts(f, slices.DeleteFunc(slices.Clone(step.Held), isFolio)...)
	runs := float64(1 + min(f.GetRuns(), runsInASet))
	for _, use := range step.JustUsed {
		getsIn := conflicts(f, use) &^ keptOut
		conflicting := 0.9*float64((getsIn&later).len()) + 0.1*float64(getsIn.len())
		shown, guess = max(shown, math.Sqrt(conflicting/runs)*fs.weight(use)), max(guess, unknown*fs.weight(use))
	}
	return shown, guess * (1 - float64(keptOut.len())/runs)
}

// weight is higher for a lock, since all that was learnt under it is stale once it is dropped. It is lower for a part
// that is used all over, such as a word of flags. The size is too, but it bounds every transfer and is read with no lock.
func (fs footprints) weight(use uint32) float64 {
	weight := 1 / math.Sqrt(math.Sqrt(float64(10+fs.steps[use])))
	switch use := messages.FileUse(use); {
	case use == messages.FileSize:
		return 1
	case use.IsLock():
		return 2 * weight
	default:
		return weight
	}
}

// conflicts returns the runs of a footprint that conflict with any of some uses.
func conflicts(f *messages.Footprint, uses ...uint32) (runs runSet) {
	for _, number := range uses {
		use := messages.FileUse(number)
		runs |= runSet(f.GetUses()[uint32(use.Changing(true))])
		if use.Changes() {
			runs |= runSet(f.GetUses()[uint32(use.Changing(false))])
		}
	}
	return runs
}

func (r runSet) len() int { return bits.OnesCount64(uint64(r)) }
