package evolve

import (
	"cmp"
	"math"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// A risk is how likely a kind of gap is to leave its call with something stale, and to let others queue into a cycle.
type risk struct{ stale, cycle float64 }

// These are guesses.
var risks = map[messages.GapKind]risk{
	messages.GapKind_GAP_KIND_FOCUS:      {0.3, 0.1},
	messages.GapKind_GAP_KIND_LOCK:       {1.5, 0.5},
	messages.GapKind_GAP_KIND_BOUNDARY:   {2.5, 1.5},
	messages.GapKind_GAP_KIND_REREAD:     {3, 1},
	messages.GapKind_GAP_KIND_GLANCE:     {3, 0},
	messages.GapKind_GAP_KIND_TRANSIENT:  {2, 0},
	messages.GapKind_GAP_KIND_CONTENTION: {0, 3},
	messages.GapKind_GAP_KIND_INVERSION:  {0, 6},
}

// risk is lower for what all files share. Every call passes that code, so it is well tried, and has most of the gaps.
func (s sighting) risk() risk {
	r := risks[s.Kind]
	if !s.OfFile {
		r = risk{r.stale / 6, r.cycle / 3}
	}
	if s.Locks == 0 {
		r.cycle /= 3
	}
	return r
}

const (
	// A call of this weight is as common as any. A bug in those hurts most, and has survived by needing a rare order.
	commonCall = 10
	// A class of lock says nothing of the instance, so a call that seems to be kept out may still get in.
	getsInAnyway = 0.05
)

// A varied is a place at which each of prog.Variations is to be tried, with the sighting that its next try starts from.
type varied struct {
	sighting
	risk     risk // the highest of its gaps
	isStale  bool // its sighting has had a try
	needsAll bool // of the calls before it
	chances  [len(prog.Variations)]float64
	tries    [len(prog.Variations)]int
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
	byPlace map[uint32]*varied
	harmful map[pairing]int // how many tries have been
}

func newVariations() variations {
	return variations{byPlace: map[uint32]*varied{}, harmful: map[pairing]int{}}
}

func (s sighting) commonness() float64 {
	return float64(min(s.program[s.Victim].Syscall.Weight, commonCall))
}

// put takes in a scout's sighting. keptOut says how often a kind of call would wait for a gap's victim.
func (vs *variations) put(s sighting, keptOut func(call string, at *messages.Gap) float64) {
	if s.risk() == (risk{}) || !s.succeeds() {
		return
	}
	s.cost = s.estimate(false)
	v := vs.byPlace[s.Place]
	if v == nil && len(vs.all) < maxGaps {
		v = &varied{sighting: s}
		vs.all, vs.byPlace[s.Place] = append(vs.all, v), v
	}
	if v == nil {
		return
	}
	if v.givesWayTo(s) {
		v.sighting, v.isStale, v.needsAll = s, false, false
	}
	v.risk = risk{max(v.risk.stale, s.risk().stale), max(v.risk.cycle, s.risk().cycle)}
	weight := nearnessWeights[v.Nearness] * v.commonness() / math.Sqrt(v.cost)
	for i, variation := range prog.Variations {
		risk := v.risk.stale
		if variation.Queues {
			risk = v.risk.cycle
		}
		getsIn := max(getsInAnyway, 1-keptOut(cmp.Or(variation.First, v.call()), v.Gap))
		v.chances[i] = weight * risk * getsIn * variation.Suits(v.program[v.Victim].Syscall)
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
	switch {
	case didHarm(judged):
		tried.tries[tried.variation] += failedTries
		vs.harmful[pairing{tried.call(), tried.variation}]++
	case len(judged.Leads.GetIntruded()) == 0 && !tried.needsAll:
		tried.needsAll, tried.isStale = true, false
		tried.tries[tried.variation]--
	}
}
