package evolve

import (
	"math"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// How likely each kind of gap is to hide a bug, by how much a trace has shown of it. These are guesses.
var gapWeights = map[messages.GapKind]float64{
	messages.GapKind_GAP_KIND_FOCUS:         0.4,
	messages.GapKind_GAP_KIND_LOCK:          0.6,
	messages.GapKind_GAP_KIND_BOUNDARY:      1,
	messages.GapKind_GAP_KIND_WAKE_UP:       2,
	messages.GapKind_GAP_KIND_CONTENTION:    5,
	messages.GapKind_GAP_KIND_NESTING:       3,
	messages.GapKind_GAP_KIND_READ_BACK:     12,
	messages.GapKind_GAP_KIND_GLANCE:        3,
	messages.GapKind_GAP_KIND_TRANSIENT:     5,
	messages.GapKind_GAP_KIND_REREAD:        5,
	messages.GapKind_GAP_KIND_RETAKE:        6,
	messages.GapKind_GAP_KIND_INVERSION:     12,
	messages.GapKind_GAP_KIND_TEARDOWN:      24,
	messages.GapKind_GAP_KIND_STALE_POINTER: 24,
}

const (
	// A gap at which the kernel has failed counts as tried this often, or it would only show that again.
	failedTries = 500
	// A call in which data has been lost counts as parked this much more, since its other gaps mostly show the same.
	breachedParks = 20
	// This bounds the memory. A kernel has a few thousand.
	maxGaps = 50_000
)

// A scene is a run in turn that has shown gaps.
type scene struct {
	program       prog.Prog // which nothing may change
	parks         []*messages.Hold
	diskLatencyUS uint32
	records       []uint32 // by call
	groups        prog.Groups
	results       []int64
}

// newScene takes an intrusion that has missed its park for a scout, since nothing has disturbed it.
func newScene(judged *messages.RunJudged) *scene {
	p, _ := prog.Unpack(judged.Request.Program) // it has run
	s := &scene{
		program: p, diskLatencyUS: judged.Request.Schedule.DiskLatencyUs,
		records: judged.Leads.GetCallRecords(), groups: p.Groups(), results: judged.Results,
	}
	if hasParked(judged) {
		s.parks = judged.Request.Schedule.Parks()
	}
	return s
}

func hasParked(judged *messages.RunJudged) bool { return len(judged.Leads.GetIntruded()) > 0 }

// A sighting is a gap as one run had it.
type sighting struct {
	*messages.Gap
	*scene
	calls int     // that lead to it
	cost  float64 // of a try, in records
}

func newSighting(seen *messages.Gap, in *scene) sighting {
	s := sighting{Gap: seen, scene: in}
	head := s.head(false)
	s.calls, s.cost = len(head), s.estimate(head)
	return s
}

// head returns the calls that lead to the gap. With all, it leaves out none that came before it.
func (s sighting) head(all bool) prog.Prog {
	victim, end := s.program[s.Victim], s.Park.Call+1
	if len(s.parks) > 0 {
		// If the victim was one of the intruders, the others are of no account.
		first, indexes := s.parks[0], s.program.Indexes()
		return s.program[:max(end, first.Until)].Keep(func(c *prog.Call) bool {
			return all || indexes[c] <= first.Call || c.Thread == victim.Thread || s.Victim <= first.Call
		})
	}
	involved := []*prog.Call{victim, s.program[s.Park.Call]}
	for _, call := range s.Intruders {
		if call < end {
			involved = append(involved, s.program[call])
		}
	}
	return s.program[:end].Keep(func(c *prog.Call) bool { return all || s.groups.Joins(c, involved) })
}

// scheduleFor returns the sighting's own for a program that starts with a head, and the park at the gap in it.
func (s sighting) scheduleFor(head prog.Prog) (*messages.Schedule, *messages.Hold) {
	keptBefore := func(call uint32) uint32 {
		return uint32(len(s.program[:call].Keep(func(c *prog.Call) bool { return slices.Contains(head, c) })))
	}
	schedule := &messages.Schedule{InTurn: true, SkipsHead: true, PassesOver: true, DiskLatencyUs: s.diskLatencyUS}
	for _, earlier := range append(slices.Clip(s.parks), s.Park) {
		park := proto.CloneOf(earlier)
		park.Call, park.Until = keptBefore(park.Call+1)-1, keptBefore(park.Until)
		schedule.Holds = append(schedule.Holds, park)
	}
	return schedule, schedule.Holds[len(schedule.Holds)-1]
}

// succeeds reports whether the victim did. One that failed has mostly changed nothing that could go wrong.
func (s sighting) succeeds() bool { return int(s.Victim) >= len(s.results) || s.results[s.Victim] >= 0 }

func (s sighting) call() string { return s.program[s.Victim].Syscall.Name }

func (s sighting) estimate(head prog.Prog) (records float64) {
	for i, length := range s.records {
		if slices.Contains(s.Intruders, uint32(i)) || slices.Contains(head, s.program[i]) {
			records += float64(length)
		}
	}
	return overhead + records
}

// A gap is all that is known of one, with the sighting that its next try starts from.
type gap struct {
	sighting
	seen    int
	isStale bool // its sighting has had a try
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
	aimedAt map[uint32]int // by site: how many gaps came to be known with that aim
	parked  map[string]int // by name: how often each kind of call has been the victim
	visited map[place]int  // and at each site
	crowded map[uint32]int // by site, whatever the call
	orders  lockOrders

	nearFocus map[string][]*gap // by the name of a victim that has come to the focus there
}

func newGaps() gaps {
	return gaps{
		byID: map[uint32]*gap{}, tries: map[uint32]uint32{}, aimedAt: map[uint32]int{}, parked: map[string]int{},
		visited: map[place]int{}, crowded: map[uint32]int{}, orders: newLockOrders(),
		nearFocus: map[string][]*gap{},
	}
}

// put takes in a sighting. If it is known to be better than an earlier one, it replaces that.
func (gs *gaps) put(s sighting, isBetter bool) {
	g := gs.byID[s.Id]
	if g != nil && g.needsAll {
		s.cost = s.estimate(s.head(true))
	}
	switch {
	case g != nil:
		g.seen, g.bound = g.seen+1, 0
		if isBetter || g.givesWayTo(s) {
			g.sighting, g.isStale = s, false
			if s.InNewCode && gs.tries[s.Id] < failedTries {
				g.seen, gs.tries[s.Id] = 1, gs.tries[s.Id]/2
			}
		}
	case len(gs.all) < maxGaps:
		g = &gap{sighting: s, seen: 1}
		gs.all, gs.byID[s.Id] = append(gs.all, g), g
		for _, aim := range s.Aims {
			gs.aimedAt[aim]++
		}
	default:
		return
	}
	if near := gs.nearFocus[g.call()]; g.Nearness != messages.Nearness_NEARNESS_FAR && !slices.Contains(near, g) {
		gs.nearFocus[g.call()] = append(near, g)
	}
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
	if g.Kind == messages.GapKind_GAP_KIND_NESTING && len(gs.orders.reversers(g.Nesting)) == 0 {
		return 0
	}
	weight := 1 + (gapWeights[g.Kind]-1)*gs.specificity(g)
	tries := 1 + max(float64(gs.tries[g.Id]), float64(gs.visited[g.place()])/2, float64(gs.crowded[g.Park.Pc])/6)
	rarity := (0.5 + 2/math.Sqrt(float64(g.seen))) / math.Sqrt(float64(10+gs.parked[g.call()]))
	return weight * rarity / (tries * math.Sqrt(tries) * g.cost)
}

// specificity is from 0 to 1. An aim that many gaps have is a counter or a root that all
// code passes, and says little. One that has been met says nothing any more.
func (gs *gaps) specificity(g *gap) (most float64) {
	if len(g.Aims) == 0 {
		return 1
	}
	for _, aim := range g.Aims {
		if !slices.Contains(g.met, aim) {
			most = max(most, 1/math.Sqrt(float64(max(1, gs.aimedAt[aim]))))
		}
	}
	return most
}

// take returns the most promising gap and counts a try, or returns nil if all have had a limit of those.
func (gs *gaps) take(limit uint32, focus role) (best *gap) {
	most := 0.0
	for _, g := range gs.all {
		weight := focus.weight(g.Nearness)
		if g.bound > 0 && weight*g.bound <= most {
			continue
		}
		if g.bound = gs.promise(g); weight*g.bound > most && gs.tries[g.Id] < limit {
			best, most = g, weight*g.bound
		}
	}
	if best != nil {
		gs.tries[best.Id]++
		gs.parked[best.call()]++
		gs.visited[best.place()]++
		gs.crowded[best.Park.Pc]++
	}
	return best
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
