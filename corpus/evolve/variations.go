package evolve

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// A risk is how likely a gap is to have the mistake of each prog.Aim.
type risk [prog.Aims]float64

// These are guesses.
var risks = map[messages.GapKind]risk{
	messages.GapKind_GAP_KIND_FOCUS:      {prog.Stale: 0.6, prog.Half: 0.3, prog.Lost: 0.3, prog.Cycle: 0.2},
	messages.GapKind_GAP_KIND_LOCK:       {prog.Stale: 1.5, prog.Half: 0.2, prog.Lost: 1.5, prog.Cycle: 0.5},
	messages.GapKind_GAP_KIND_BOUNDARY:   {prog.Stale: 2.5, prog.Half: 1, prog.Lost: 2.5, prog.Cycle: 1.2},
	messages.GapKind_GAP_KIND_REREAD:     {prog.Stale: 3, prog.Half: 0.5, prog.Lost: 2.5, prog.Cycle: 0.6},
	messages.GapKind_GAP_KIND_RETAKE:     {prog.Stale: 7, prog.Half: 2, prog.Lost: 3, prog.Cycle: 1},
	messages.GapKind_GAP_KIND_GLANCE:     {prog.Stale: 3},
	messages.GapKind_GAP_KIND_TRANSIENT:  {prog.Stale: 0.5, prog.Half: 5},
	messages.GapKind_GAP_KIND_CONTENTION: {prog.Cycle: 5},
	messages.GapKind_GAP_KIND_NESTING:    {prog.Cycle: 4},
	messages.GapKind_GAP_KIND_INVERSION:  {prog.Cycle: 6},
}

// risk is lower for what all files share. Every call passes that code, so it is well tried, and has most of the gaps.
// It is also lower if the trace has shown whose change the victim would miss, and the variation makes no such call.
func (s sighting) risk(v prog.Variation) float64 {
	r := risks[s.Kind][v.Aim]
	if !s.OfFile {
		r /= risk{prog.Stale: 6, prog.Half: 10, prog.Lost: 1, prog.Cycle: 2}[v.Aim]
	}
	isLike := func(call uint32) bool { return v.IsLike(s.program[call].Syscall) }
	isAimed := len(s.Intruders) > 0 && s.Kind != messages.GapKind_GAP_KIND_RETAKE
	if v.Aim == prog.Cycle && s.Locks == 0 || v.Aim == prog.Stale && isAimed && !slices.ContainsFunc(s.Intruders, isLike) {
		r /= 3
	}
	return r
}

const (
	// A call of this weight is as common as any. A bug in those hurts most, and has survived by needing a rare order.
	commonCall = 8
	// A class of lock says nothing of the instance, so a call that seems to be kept out may still get in.
	getsInAnyway = 0.05
	// About this many bytes of traced code are one function.
	stretch = 2048
	// No sighting is kept for its length that costs more than this.
	dearest = 4 * overhead
)

func (s sighting) commonness() float64 {
	return float64(min(s.program[s.Victim].Syscall.Weight, commonCall))
}

func (s sighting) length() uint32 { return lengthOf(s.records, int(s.Victim), 0) }

// tries counts those of each variation at one place.
type tries [len(prog.Variations)]uint32

// A start is a sighting that tries start from.
type start struct {
	sighting
	calls    int  // that lead to it
	needsAll bool // of the calls before it
	tried    [len(prog.Variations)]bool
}

// A spot is a place at which each of prog.Variations is to be tried.
type spot struct {
	// The plainest sighting has the fewest calls before it, and in the longest the call
	// does most work. The latest has the file in another state each time.
	plainest, longest, latest *start

	risks   [len(prog.Variations)]float64 // the highest of its gaps
	chances [len(prog.Variations)]float64
	tries   *tries
	nearby  *tries // at all spots in its stretch of code
}

// A variant is one try of a variation at a spot.
type variant struct {
	*spot
	variation int
	from      *start
	isChanged bool // its file is to be in another state than it was there
}

// A pairing is a variation at any gap of one kind of call.
type pairing struct {
	call      string
	variation int
}

// variations go through the gaps of common calls over and over, where gaps go through all that are known.
type variations struct {
	all       []*spot
	byPlace   map[uint32]*spot
	tries     map[uint32]*tries // by place, even of those that no scout has shown since a resume
	stretches map[uint32]*tries // by site over stretch
	harmful   map[pairing]int   // how many tries have been
	made      tries             // at all places
}

func newVariations() variations {
	return variations{
		byPlace: map[uint32]*spot{}, tries: map[uint32]*tries{}, stretches: map[uint32]*tries{},
		harmful: map[pairing]int{},
	}
}

func triesOf(all map[uint32]*tries, key uint32) *tries {
	if all[key] == nil {
		all[key] = &tries{}
	}
	return all[key]
}

// put takes in a sighting. keptOut says how often a kind of call would wait for a gap's victim.
func (vs *variations) put(s sighting, keptOut func(call string, at *messages.Gap) float64) {
	at := vs.byPlace[s.Place]
	if risks[s.Kind] == (risk{}) || !s.succeeds() || at == nil && len(vs.all) == maxGaps {
		return
	}
	if at == nil {
		at = &spot{tries: triesOf(vs.tries, s.Place), nearby: triesOf(vs.stretches, s.Park.Pc/stretch)}
		vs.all, vs.byPlace[s.Place] = append(vs.all, at), at
	}
	s.cost = s.estimate(false)
	at.see(s)
	latest := at.latest
	weight := nearnessWeights[latest.Nearness] * latest.commonness() / math.Sqrt(latest.cost)
	for i, v := range prog.Variations {
		getsIn := max(getsInAnyway, 1-keptOut(cmp.Or(v.First, latest.call()), latest.Gap))
		at.chances[i] = weight * at.risks[i] * getsIn * v.Suits(latest.program[latest.Victim].Syscall)
	}
}

// see passes over a sighting that is further from the focus, or in a far rarer call.
func (at *spot) see(s sighting) {
	for i, v := range prog.Variations {
		at.risks[i] = max(at.risks[i], s.risk(v))
	}
	seen := &start{sighting: s, calls: len(s.head(false))}
	switch {
	case at.latest == nil, s.Nearness > at.latest.Nearness, s.Nearness == at.latest.Nearness &&
		s.commonness() >= 2*at.latest.commonness():
		at.plainest, at.longest, at.latest = seen, seen, seen
	case s.Nearness < at.latest.Nearness, 2*s.commonness() <= at.latest.commonness():
	case seen.calls < at.plainest.calls:
		at.plainest = seen
	case s.length() > at.longest.length() && s.cost < dearest:
		at.longest = seen
	case s.cost < 1.5*at.latest.cost:
		at.latest = seen
	}
}

// crowding is 1 or more. A sync that can miss a change mostly does so all through a
// function, so one try there says something of the rest. Other mistakes are narrower.
func (at *spot) crowding(variation int) float64 {
	if prog.Variations[variation].Aim != prog.Lost {
		return 1
	}
	return 1 + 0.1*float64(at.nearby[variation]-min(at.nearby[variation], at.tries[variation]))
}

// take returns the most promising variant and counts a try.
func (vs *variations) take(random *rand.Rand) (best variant, found bool) {
	// The guesses are too rough to let a few variations have all the tries.
	var turns [len(prog.Variations)]float64
	for i, made := range vs.made {
		turns[i] = 1 / math.Sqrt(float64(100+made))
	}
	most := 0.0
	for _, at := range vs.all {
		for i, chance := range at.chances {
			// Most bugs need one state of several, so a first try that shows nothing says little.
			promise := chance * turns[i] / (1 + 0.6*float64(at.tries[i]))
			if promise <= most {
				continue
			}
			// What has done harm at one gap of a call mostly does the same at the next.
			promise /= float64(1+vs.harmful[pairing{at.latest.call(), i}]) * at.crowding(i)
			if promise > most {
				best, most = variant{spot: at, variation: i}, promise
			}
		}
	}
	if most == 0 {
		return best, false
	}
	vs.made[best.variation]++
	return best.counted(random), true
}

// counted starts from the first sighting that the variation has not had. A call
// with much work may need a commit, so a cycle is first sought in the longest.
func (v variant) counted(random *rand.Rand) variant {
	starts := []*start{v.plainest, v.latest, v.longest}
	if prog.Variations[v.variation].Aim == prog.Cycle {
		slices.Reverse(starts)
	}
	v.from = starts[max(0, slices.IndexFunc(starts, func(s *start) bool { return !s.tried[v.variation] }))]
	v.isChanged = v.from.tried[v.variation] || v.tries[v.variation] > 0 && random.IntN(3) == 0
	v.from.tried[v.variation] = v.from.tried[v.variation] || !v.isChanged
	v.tries[v.variation]++
	v.nearby[v.variation]++
	return v
}

// learn takes what came of a try.
func (vs *variations) learn(tried variant, judged *messages.RunJudged) {
	switch {
	case didHarm(judged):
		tried.tries[tried.variation] += failedTries
		vs.harmful[pairing{tried.from.call(), tried.variation}]++
	case len(judged.Leads.GetIntruded()) == 0 && !tried.from.needsAll && !tried.isChanged:
		tried.from.needsAll, tried.from.tried[tried.variation] = true, false
		tried.tries[tried.variation]--
	}
}
