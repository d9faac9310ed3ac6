package evolve

import (
	"cmp"
	"math"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

const (
	// A class of lock says nothing of the instance, so a call that seems to be kept out may still get in.
	getsInAnyway = 0.05
	// About this many bytes of traced code are one function.
	stretch = 2048
	// All spots are assessed anew once the tries have grown by this many, and by one part in this many.
	reassessAfter, reassessPart = 16, 16
)

// A variant is one try of a variation at a spot.
type variant struct {
	*spot
	variation  int
	from       *start
	isChanged  bool   // its file is to be in another state than it was there
	change     uint32 // the number of that state
	isPrepared bool   // by that, or by the variation
}

func (v variant) route() *route { return &v.from.routes[v.variation] }

// A pairing is a variation at any gap of one kind of call.
type pairing struct {
	call      string
	variation int
}

func (p pairing) compare(other pairing) int {
	return cmp.Or(cmp.Compare(p.call, other.call), cmp.Compare(p.variation, other.variation))
}

// variations go through the gaps of common calls over and over, where gaps go through all that are known.
type variations struct {
	all       []*spot
	byPlace   map[uint32]*spot
	tries     map[uint32]*tries // by place, even of those that no scout has shown since a resume
	stretches map[uint32]*tries // by site over stretch
	sections  map[section]*tries
	harmful   map[string]*tries // by the name of the victim: how many have been
	made      tries             // at all places

	footprints      footprints
	orders          lockOrders
	calls           calls
	learnt, settled int // tries, by now and when all spots were last assessed
}

func newVariations(orders lockOrders, made calls) variations {
	return variations{
		byPlace: map[uint32]*spot{}, tries: map[uint32]*tries{}, stretches: map[uint32]*tries{},
		sections: map[section]*tries{}, harmful: map[string]*tries{},
		footprints: newFootprints(), orders: orders, calls: made,
	}
}

func triesOf[K comparable](all map[K]*tries, key K) *tries {
	if all[key] == nil {
		all[key] = &tries{}
	}
	return all[key]
}

// put takes in a sighting, and reports whether its place is new.
func (vs *variations) put(s sighting) bool {
	at := vs.byPlace[s.Place]
	if risks[s.Kind] == (risk{}) || !s.succeeds() || at == nil && len(vs.all) == maxGaps {
		return false
	}
	if at == nil {
		at = &spot{}
		at.see(s)
		vs.add(at)
		vs.assess(at)
		return true
	}
	risk, call := at.risk, at.latest.call()
	if at.see(s); at.risk != risk || at.latest.call() != call { // all else can wait for assessAll
		vs.assess(at)
	}
	return false
}

// add gives a spot the tries that its place has had, in the campaign that this one resumes.
func (vs *variations) add(at *spot) {
	seen := at.latest
	at.tries, at.nearby = triesOf(vs.tries, seen.Place), triesOf(vs.stretches, seen.Park.Pc/stretch)
	at.alongside = triesOf(vs.sections, seen.section())
	vs.all, vs.byPlace[seen.Place] = append(vs.all, at), at
	for _, use := range seen.JustUsed {
		vs.footprints.steps[use]++
	}
	for i, before := range at.tries {
		at.nearby[i] += before % failedTries
		at.alongside[i] += before % failedTries
		seen.tried[i], at.changes[i] = before > 0, before/2
		if before >= failedTries {
			triesOf(vs.harmful, seen.call())[i]++
		}
	}
}

// assess works out the chance of each variation at a spot.
func (vs *variations) assess(at *spot) {
	latest := at.latest
	at.bound, at.harmful = math.Inf(1), triesOf(vs.harmful, latest.call())
	weight, keptOut := math.Sqrt(latest.commonness()/latest.cost), vs.orders.keptOut(latest.Gap, vs.calls)
	if latest.Kind == messages.GapKind_GAP_KIND_NESTING && len(vs.orders.reversers(latest.Nesting)) == 0 {
		weight = 0
	}
	for i, v := range prog.Variations {
		at.chances[i], at.guesses[i] = weight*at.risk[v.Aim]*v.Suits(latest.program[latest.Victim].Syscall), 0
		if at.chances[i] == 0 {
			continue
		}
		at.chances[i] *= max(getsInAnyway, 1-keptOut(cmp.Or(v.First, latest.call())))
		if latest.Kind == messages.GapKind_GAP_KIND_STEP {
			shown, guess := vs.footprints.risk(pairing{latest.call(), i}, latest.Gap)
			at.chances[i], at.guesses[i] = at.chances[i]*shown, at.chances[i]*guess
		}
	}
}

func (vs *variations) assessAll() {
	vs.settled = vs.learnt
	for _, at := range vs.all {
		vs.assess(at)
	}
}

// take returns the most promising variant of the variations that it may have, and counts a try.
func (vs *variations) take(random *rand.Rand, focus role, may func(prog.Variation) bool) (best variant, found bool) {
	// The guesses are too rough to let a few variations have all the tries.
	var turns [len(prog.Variations)]float64
	for i, made := range vs.made {
		turns[i] = 1 / math.Sqrt(float64(100+made))
	}
	most := 0.0
	for _, at := range vs.all {
		nearness := focus.weight(at.nearness)
		if nearness*at.bound <= most {
			continue
		}
		at.bound = 0
		for i, turn := range turns {
			promise := turn * at.promise(i)
			at.bound = max(at.bound, promise)
			if nearness*promise > most && may(prog.Variations[i]) {
				best, most = variant{spot: at, variation: i}, nearness*promise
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
	if v.isChanged {
		v.change = v.changes[v.variation]
		v.changes[v.variation]++
	} else {
		v.from.tried[v.variation] = true
	}
	v.tries[v.variation]++
	v.nearby[v.variation]++
	v.alongside[v.variation]++
	return v
}

// learn takes what came of a try.
func (vs *variations) learn(tried variant, judged *messages.RunJudged) {
	tried.bound = math.Inf(1)
	if hasParked(judged) {
		vs.footprints.add(pairing{tried.from.call(), tried.variation}, judged.Leads.IntrudersUsed)
	}
	if vs.learnt++; vs.learnt > vs.settled+max(reassessAfter, vs.settled/reassessPart) {
		vs.assessAll()
	}
	switch {
	case didHarm(judged):
		tried.tries[tried.variation] += failedTries
		triesOf(vs.harmful, tried.from.call())[tried.variation]++
	case !hasParked(judged) && !tried.isChanged && tried.route().divert(tried.isPrepared):
		tried.from.tried[tried.variation] = false
		tried.tries[tried.variation]--
	}
}
