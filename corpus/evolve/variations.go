package evolve

import (
	"cmp"
	"math"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// How likely a call is to rely on something stale after each kind of gap. The other kinds name their intruders.
var variedWeights = map[messages.GapKind]float64{
	messages.GapKind_GAP_KIND_FOCUS:     0.3,
	messages.GapKind_GAP_KIND_LOCK:      0.6,
	messages.GapKind_GAP_KIND_BOUNDARY:  1.5,
	messages.GapKind_GAP_KIND_REREAD:    3,
	messages.GapKind_GAP_KIND_GLANCE:    3,
	messages.GapKind_GAP_KIND_TRANSIENT: 3,
}

const (
	// A call of this weight is as common as any. A bug in those hurts most, and has survived by needing a rare order.
	commonCall = 10
	// A class of lock says nothing of the instance, so a call that seems to be kept out may still get in.
	getsInAnyway = 0.05
)

// A varied is a gap at which each of prog.Variations is to be tried, with the sighting that its next try starts from.
type varied struct {
	sighting
	isStale bool // that has had a try
	chances [len(prog.Variations)]float64
	tries   [len(prog.Variations)]int
}

// A variant is one variation at one gap.
type variant struct {
	*varied
	variation int
}

// A pairing is a variation at any gap of one kind of call.
type pairing struct {
	call      string
	variation int
}

// variations go through the gaps of common calls over and over, where gaps go through all that are known.
type variations struct {
	all     []*varied
	byID    map[uint32]*varied
	harmful map[pairing]int // how many tries have been
}

func newVariations() variations {
	return variations{byID: map[uint32]*varied{}, harmful: map[pairing]int{}}
}

func (s sighting) commonness() float64 {
	return float64(min(s.program[s.Victim].Syscall.Weight, commonCall))
}

// put takes in a scout's sighting. keptOut says how often a kind of call would wait for the victim there.
func (vs *variations) put(s sighting, keptOut func(call string) float64) {
	if variedWeights[s.Kind] == 0 || !s.succeeds() {
		return
	}
	s.cost = s.estimate(false)
	v := vs.byID[s.Id]
	switch {
	case v == nil && len(vs.all) < maxGaps:
		v = &varied{}
		vs.all, vs.byID[s.Id] = append(vs.all, v), v
	case v == nil || !v.givesWayTo(s):
		return
	}
	v.sighting, v.isStale = s, false
	weight := variedWeights[s.Kind] * nearnessWeights[s.Nearness] * s.commonness() / math.Sqrt(s.cost)
	for i, variation := range prog.Variations {
		getsIn := max(getsInAnyway, 1-keptOut(cmp.Or(variation.First, s.call())))
		v.chances[i] = weight * getsIn * variation.Suits(s.program[s.Victim].Syscall)
	}
}

// givesWayTo takes the later of two sightings, so that the next try finds the file in another
// state. But it keeps one that is nearer the focus, in a far more common call, or far cheaper.
func (v *varied) givesWayTo(s sighting) bool {
	if s.Nearness != v.Nearness {
		return s.Nearness > v.Nearness
	}
	return 2*s.commonness() > v.commonness() && s.cost < 1.5*v.cost
}

// take returns the most promising variant and counts a try.
func (vs *variations) take() (best variant, found bool) {
	most := 0.0
	for _, v := range vs.all {
		for i, chance := range v.chances {
			tries := float64(1 + v.tries[i])
			if promise := chance / (tries * math.Sqrt(tries)); promise > most {
				// What has done harm at one gap of a call mostly does the same at the next.
				if promise /= float64(1 + vs.harmful[pairing{v.call(), i}]); promise > most {
					best, most = variant{v, i}, promise
				}
			}
		}
	}
	if most > 0 {
		best.tries[best.variation]++
	}
	return best, most > 0
}

// learn takes what came of a try.
func (vs *variations) learn(tried variant, judged *messages.RunJudged) {
	if didHarm(judged) {
		tried.tries[tried.variation] += failedTries
		vs.harmful[pairing{tried.call(), tried.variation}]++
	}
}
