package evolve

import (
	"maps"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// A role is the part that the code in focus has in an intrusion. A patch can be at fault in any.
type role int

const (
	asVictim role = iota
	asIntruder
	asAbsent // it may have left a state behind, in which other code goes wrong
)

var nearnessWeights = [...]float64{
	messages.Nearness_NEARNESS_FAR: 1, messages.Nearness_NEARNESS_SAME_CALL: 8, messages.Nearness_NEARNESS_WITHIN: 60,
}

// weight is how much a gap is preferred for its nearness to the focus.
func (r role) weight(n messages.Nearness) float64 {
	if r != asVictim {
		return 1
	}
	return nearnessWeights[n]
}

// drawRole returns asVictim for as long as no call is known to come to a focus.
func (gs *gaps) drawRole(random *rand.Rand) role {
	if len(gs.nearFocus) == 0 {
		return asVictim
	}
	roles := [...]role{asVictim, asVictim, asVictim, asVictim, asVictim, asIntruder, asIntruder, asAbsent}
	return roles[random.IntN(len(roles))]
}

// inFocus returns a sighting whose call comes to the focus, with each kind of call as likely.
func (gs *gaps) inFocus(random *rand.Rand) (sighting, bool) {
	if len(gs.nearFocus) == 0 {
		return sighting{}, false
	}
	alike := gs.nearFocus[slices.Sorted(maps.Keys(gs.nearFocus))[random.IntN(len(gs.nearFocus))]]
	return alike[random.IntN(len(alike))].sighting, true
}

// callInFocus returns a kind of call that comes to the focus, of which there must be one.
func (gs *gaps) callInFocus(random *rand.Rand) *spec.Syscall {
	at, _ := gs.inFocus(random)
	return at.program[at.Victim].Syscall
}
