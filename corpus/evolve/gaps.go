package evolve

import (
	"math"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// How likely each kind of gap is to hide a bug, by how much a trace has shown of it. These are guesses.
var gapWeights = map[messages.GapKind]float64{
	messages.GapKind_GAP_KIND_FOCUS:            0.4,
	messages.GapKind_GAP_KIND_LOCK:             0.6,
	messages.GapKind_GAP_KIND_BOUNDARY:         1,
	messages.GapKind_GAP_KIND_WAKE_UP:          2,
	messages.GapKind_GAP_KIND_CONTENTION:       5,
	messages.GapKind_GAP_KIND_NESTING:          24,
	messages.GapKind_GAP_KIND_FORCED_NESTING:   24,
	messages.GapKind_GAP_KIND_INDIRECT_NESTING: 24,
	messages.GapKind_GAP_KIND_READ_BACK:        12,
	messages.GapKind_GAP_KIND_GLANCE:           3,
	messages.GapKind_GAP_KIND_TRANSIENT:        5,
	messages.GapKind_GAP_KIND_REREAD:           5,
	messages.GapKind_GAP_KIND_RETAKE:           6,
	messages.GapKind_GAP_KIND_REQUEST:          4,
	messages.GapKind_GAP_KIND_INVERSION:        12,
	messages.GapKind_GAP_KIND_PENDING_WORK:     12,
	messages.GapKind_GAP_KIND_OUTLASTING:       12,
	messages.GapKind_GAP_KIND_TEARDOWN:         24,
	messages.GapKind_GAP_KIND_STALE_POINTER:    24,
}

const (
	// A gap at which the kernel has failed counts as tried this often, or it would only show that again.
	failedTries = 500
	// A call in which data has been lost counts as parked this much more, since its other gaps mostly show the same.
	breachedParks = 20
	// A nesting that lockdep would object to is this much likelier to hang than one with a bit lock or a try.
	strictCycle = 8
	// After this many tries at the two orders of two locks, their gaps have half the promise. Many a cycle
	// of classes is none of locks, since a file system keeps one order for its own inodes and one for others.
	halfTried = 16
	// Work is this much likelier to be at fault if some call is there to stop or undo it.
	withCounterpart = 6
	// This bounds the memory. A kernel has a few thousand.
	maxGaps = 50_000
)

// A gap is all that is known of one, with the sighting that its next try starts from.
type gap struct {
	sighting
	nearness messages.Nearness // its sighting's, which take would have to fetch for every gap
	seen     int
	isStale  bool // its sighting has had a try
	route
	met   []uint32 // the aims at which an intruder has come, so that none is tried twice
	bound float64  // on its promise, which only news of the gap itself raises; 0 stands for none
}

// A place is a site in one kind of call. Many gaps may be there, such as one for each outer lock.
type place struct {
	call string
	site uint32
}

func (s sighting) place() place { return place{s.call(), s.Park.Pc} }

// gaps are those of a campaign.
type gaps struct {
	all     []*gap // in the order in which they became known
	byID    map[uint32]*gap
	tries   map[uint32]uint32
	aimedAt map[uint32][]uint32 // by aim: the sites at which gaps came to be known with it
	parked  map[string]int      // by name: how often each kind of call has been the victim
	visited map[place]int       // and at each site
	crowded map[uint32]int      // by site, whatever the call
	nested  map[lockPair]int    // how many gaps are between the two
	crossed map[lockPair]int    // and how many tries, in either order
	orders  lockOrders

	nearFocus map[string][]*gap // by the name of a victim that has come to the focus there
}

func newGaps() gaps {
	return gaps{
		byID: map[uint32]*gap{}, tries: map[uint32]uint32{}, aimedAt: map[uint32][]uint32{}, parked: map[string]int{},
		visited: map[place]int{}, crowded: map[uint32]int{}, nested: map[lockPair]int{}, crossed: map[lockPair]int{},
		orders: newLockOrders(), nearFocus: map[string][]*gap{},
	}
}

// put takes in a sighting, and reports whether its gap is new. One that is known to be better replaces an earlier one.
func (gs *gaps) put(s sighting, isBetter bool) (isNew bool) {
	g := gs.byID[s.Id]
	if g != nil && g.needsAll {
		s.cost = s.estimate(s.head(true))
	}
	switch {
	case g != nil:
		g.seen, g.bound = g.seen+1, 0
		if isBetter || g.givesWayTo(s) {
			g.sighting, g.nearness, g.isStale = s, s.Nearness, false
			if s.InNewCode && gs.tries[s.Id] < failedTries {
				g.seen, gs.tries[s.Id] = 1, gs.tries[s.Id]/2
			}
		}
	case len(gs.all) < maxGaps && gapWeights[s.Kind] > 0:
		g, isNew = &gap{sighting: s, nearness: s.Nearness, seen: 1}, true
		gs.all, gs.byID[s.Id] = append(gs.all, g), g
		for _, aim := range s.Aims {
			if !slices.Contains(gs.aimedAt[aim], s.Park.Pc) {
				gs.aimedAt[aim] = append(gs.aimedAt[aim], s.Park.Pc)
			}
		}
		if s.isNesting() {
			gs.nested[pairOf(s.Nesting)]++
		}
	default:
		return false
	}
	if near := gs.nearFocus[g.call()]; g.Nearness != messages.Nearness_NEARNESS_FAR && !slices.Contains(near, g) {
		gs.nearFocus[g.call()] = append(near, g)
	}
	return isNew
}

// givesWayTo prefers the later of two sightings, so that the next try finds the objects in another state.
// But it keeps one that is nearer the focus, succeeds, is untried and in new code or under fewer locks, has
// an intruder for an order that is new, or is far cheaper.
func (g *gap) givesWayTo(s sighting) bool {
	switch {
	case s.Nearness != g.Nearness:
		return s.Nearness > g.Nearness
	case s.succeeds() != g.succeeds():
		return s.succeeds()
	case s.InNewCode != (g.InNewCode && !g.isStale):
		return s.InNewCode
	case len(s.OwnLocks) != len(g.OwnLocks) && !g.isStale:
		return len(s.OwnLocks) < len(g.OwnLocks)
	case g.hasNewAim(s) != g.hasNewAim(g.sighting):
		return g.hasNewAim(s)
	default:
		return s.cost < 1.5*g.cost
	}
}

func (g *gap) hasNewAim(s sighting) bool {
	return slices.ContainsFunc(s.Aims, func(aim uint32) bool { return !slices.Contains(g.met, aim) })
}

// promise is against the cost, and falls with each try. Code that few runs come to
// has been tested least, and a call with hundreds of gaps is not to keep the others waiting.
func (gs *gaps) promise(g *gap) float64 {
	tries := 1 + max(float64(gs.tries[g.Id]), float64(gs.visited[g.place()])/2, float64(gs.crowded[g.Park.Pc])/6)
	rarity := (0.5 + 2/math.Sqrt(float64(g.seen))) / math.Sqrt(float64(10+gs.parked[g.call()]))
	return gs.weight(g) * rarity / (tries * math.Sqrt(tries) * g.cost)
}

// weight goes by the gap's kind. Of two orders of the same locks, the mistake is mostly in the one that fewer places have.
func (gs *gaps) weight(g *gap) float64 {
	weight := gapWeights[g.Kind]
	switch {
	case g.Kind == messages.GapKind_GAP_KIND_PENDING_WORK &&
		slices.ContainsFunc(spec.Syscalls, g.program[g.Victim].Syscall.HasCounterpart):
		return weight * withCounterpart
	case !g.isNesting():
		return 1 + (weight-1)*gs.specificity(g)
	case len(gs.orders.reversers(g.Nesting)) == 0 && !g.isBetweenTwoFiles():
		return 0
	case gs.orders.isStrictCycle(g.Nesting):
		weight *= strictCycle
	}
	pair := pairOf(g.Nesting)
	return weight / math.Sqrt(float64(gs.nested[pair])) / (1 + float64(gs.crossed[pair])/halfTried)
}

// specificity is from 0 to 1. An aim that many sites have is a counter or a root that all
// code passes, and says little. One that has been met says nothing any more.
func (gs *gaps) specificity(g *gap) (most float64) {
	if len(g.Aims) == 0 {
		return 1
	}
	for _, aim := range g.Aims {
		if !slices.Contains(g.met, aim) {
			most = max(most, 1/math.Sqrt(float64(max(1, len(gs.aimedAt[aim])))))
		}
	}
	return most
}

// take returns the most promising gap and counts a try, or returns nil if all have had a limit of those.
func (gs *gaps) take(limit uint32, focus role) (best *gap) {
	most := 0.0
	for _, g := range gs.all {
		weight := focus.weight(g.nearness)
		if g.bound > 0 && weight*g.bound <= most {
			continue
		}
		if g.bound = gs.promise(g); weight*g.bound > most && gs.tries[g.Id] < limit {
			best, most = g, weight*g.bound
		}
	}
	if best != nil {
		gs.tries[best.Id]++
		gs.count(best, 1)
	}
	return best
}

// count puts some tries of a gap down to its call, its site and its locks.
func (gs *gaps) count(g *gap, tries int) {
	gs.parked[g.call()] += tries
	gs.visited[g.place()] += tries
	gs.crowded[g.Park.Pc] += tries
	if g.isNesting() {
		gs.crossed[pairOf(g.Nesting)] += tries
		gs.crossed[pairOf(g.Nesting).reversed()] += tries
	}
}

// An attempt is one try at a gap.
type attempt struct {
	*messages.Gap
	isPrepared bool
}

// learn takes what came of one.
func (gs *gaps) learn(tried attempt, judged *messages.RunJudged) {
	g, intruded := gs.byID[tried.Id], judged.Leads.GetIntruded()
	g.bound = 0
	if judged.Leads.GetBreached() {
		gs.parked[g.call()] += breachedParks
	}
	switch {
	case didHarm(judged):
		gs.tries[tried.Id] += failedTries
	case !hasParked(judged) && gs.tries[tried.Id] == 1 && g.divert(tried.isPrepared):
		g.isStale, g.cost = false, g.estimate(g.head(g.needsAll))
		gs.tries[tried.Id]--
	}
	for _, aim := range tried.Aims {
		if slices.Contains(intruded, aim) && !slices.Contains(g.met, aim) {
			g.met = append(g.met, aim)
		}
	}
}

func didHarm(judged *messages.RunJudged) bool {
	return judged.Outcome != messages.Outcome_OUTCOME_COMPLETE || judged.Leads.GetBreached()
}
