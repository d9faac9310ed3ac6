package evolve

import (
	"math"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// How likely each kind of gap is to hide a bug, by how much a trace has shown of it. These are guesses.
var gapWeights = map[messages.GapKind]float64{
	messages.GapKind_GAP_KIND_BOUNDARY:   1,
	messages.GapKind_GAP_KIND_WAKE_UP:    2,
	messages.GapKind_GAP_KIND_REREAD:     4,
	messages.GapKind_GAP_KIND_CONTENTION: 3,
	messages.GapKind_GAP_KIND_INVERSION:  4,
	messages.GapKind_GAP_KIND_TEARDOWN:   6,
}

const (
	focusWeight = 40
	// A gap at which the kernel has failed counts as tried this often, or it would only show that again.
	failedTries = 50
	// A run counts as one more try for each time that it has this many records.
	usualRecords = 600_000
	// This bounds the memory. A kernel has a few thousand.
	maxGaps = 50_000
)

// A gap is all that is known of one, and the latest run that had it.
type gap struct {
	*messages.Gap
	run      *messages.RunRequested
	inFocus  bool
	needsAll bool // of that run's calls before it, and not only those on its files
	seen     int
	met      []uint32 // the aims at which an intruder has come, so that none is tried twice
}

// gaps are those of a campaign.
type gaps struct {
	all     []*gap // in the order in which they became known
	byID    map[uint32]*gap
	tries   map[uint32]uint32
	aimedAt map[uint32]int // by site: how many gaps came to be known with that aim
}

func newGaps() gaps {
	return gaps{byID: map[uint32]*gap{}, tries: map[uint32]uint32{}, aimedAt: map[uint32]int{}}
}

// add takes in a gap of one run.
func (gs *gaps) add(run *messages.RunRequested, seen *messages.Gap, inFocus func(pc uint32) bool) {
	g := gs.byID[seen.Id]
	if g == nil {
		if len(gs.all) == maxGaps {
			return
		}
		g = &gap{}
		gs.all, gs.byID[seen.Id] = append(gs.all, g), g
		for _, aim := range seen.Aims {
			gs.aimedAt[aim]++
		}
	}
	g.seen++
	focused := inFocus != nil && slices.ContainsFunc(seen.Stack, inFocus)
	if g.Gap == nil || focused && !g.inFocus || focused == g.inFocus && g.givesWayTo(seen) {
		g.Gap, g.run, g.inFocus = seen, run, focused
	}
}

// givesWayTo prefers the later of two runs, so that the next try finds the objects in another state. But
// it keeps one that is far cheaper, or that alone has an intruder for an order that has not been forced.
func (g *gap) givesWayTo(seen *messages.Gap) bool {
	if g.hasNewAim(seen) != g.hasNewAim(g.Gap) {
		return g.hasNewAim(seen)
	}
	return seen.Seq < g.Seq+usualRecords
}

func (g *gap) hasNewAim(seen *messages.Gap) bool {
	return slices.ContainsFunc(seen.Aims, func(aim uint32) bool { return !slices.Contains(g.met, aim) })
}

// promise falls with each try. Code that few runs come to has been tested least, and so goes first.
func (gs *gaps) promise(g *gap) float64 {
	plain := gapWeights[messages.GapKind_GAP_KIND_BOUNDARY]
	weight := plain + (gapWeights[g.Kind]-plain)*gs.specificity(g)
	if g.inFocus {
		weight *= focusWeight
	}
	return weight * (1 + 1/math.Sqrt(float64(g.seen))) / math.Pow(1+float64(gs.tries[g.Id]), 1.5)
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
func (gs *gaps) take(limit uint32) (best *gap) {
	most := 0.0
	for _, g := range gs.all {
		if promise := gs.promise(g); promise >= most && gs.tries[g.Id] < limit {
			best, most = g, promise
		}
	}
	if best != nil {
		gs.tries[best.Id]++
	}
	return best
}

// learn takes what came of a try at a gap.
func (gs *gaps) learn(tried *messages.Gap, judged *messages.RunJudged) {
	if judged.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		gs.tries[tried.Id] += failedTries
	}
	gs.tries[tried.Id] += judged.Records / usualRecords
	g := gs.byID[tried.Id]
	if len(judged.Leads.GetIntruded()) == 0 && !g.needsAll {
		g.needsAll = true
		gs.tries[tried.Id]--
	}
	for _, aim := range tried.Aims {
		if slices.Contains(judged.Leads.GetIntruded(), aim) && !slices.Contains(g.met, aim) {
			g.met = append(g.met, aim)
		}
	}
}
