package evolve

import (
	"fmt"
	"math"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

const (
	// A call of this weight is as common as any. A bug in those hurts most, and has survived by needing a rare order.
	commonCall = 8
	// No sighting is kept for its length that costs more than this.
	dearest = 4 * overhead
)

// A risk is how likely a gap is to have the mistake of each prog.Aim.
type risk [prog.Aims]float64

// These are guesses. Footprints scale that of a step down, mostly to a tenth or less.
// A sync takes what it is to write, writes that, and then notes it as written. A change is lost if it comes between the
// first and the last, which is where the requests are. Most of its other gaps lie before or after.
var risks = map[messages.GapKind]risk{
	messages.GapKind_GAP_KIND_FOCUS:      {prog.Stale: 0.6, prog.Half: 0.3, prog.Lost: 0.3, prog.Cycle: 0.2},
	messages.GapKind_GAP_KIND_STEP:       {prog.Stale: 12, prog.Half: 12, prog.Freed: 5},
	messages.GapKind_GAP_KIND_TRANSIENT:  {prog.Half: 5},
	messages.GapKind_GAP_KIND_LOCK:       {prog.Lost: 1.5, prog.Cycle: 0.5},
	messages.GapKind_GAP_KIND_BOUNDARY:   {prog.Lost: 2.5, prog.Cycle: 1.2},
	messages.GapKind_GAP_KIND_REREAD:     {prog.Lost: 2.5, prog.Cycle: 0.6},
	messages.GapKind_GAP_KIND_RETAKE:     {prog.Stale: 8, prog.Half: 2, prog.Lost: 3, prog.Cycle: 1},
	messages.GapKind_GAP_KIND_REQUEST:    {prog.Stale: 2, prog.Half: 2, prog.Lost: 16, prog.Freed: 16},
	messages.GapKind_GAP_KIND_CONTENTION: {prog.Cycle: 5},
	messages.GapKind_GAP_KIND_NESTING:    {prog.Cycle: 4},
	messages.GapKind_GAP_KIND_INVERSION:  {prog.Cycle: 6},
}

// risk is lower for what all files share. Every call passes that code, so it is well tried, and has most of the gaps.
func (s sighting) risk() risk {
	r := risks[s.Kind]
	if !s.OfFile {
		r[prog.Stale] /= 6
		r[prog.Half] /= 10
		r[prog.Freed] /= 10
		r[prog.Cycle] /= 2
	}
	if len(s.OwnLocks) == 0 {
		r[prog.Cycle] /= 3
	}
	return r
}

// commonness is least for a victim that has no result to get wrong, and leaves no contents either.
func (s sighting) commonness() float64 {
	if s.program[s.Victim].OnlyOpensOrCloses() {
		return 1
	}
	return float64(min(s.program[s.Victim].Syscall.Weight, commonCall))
}

func (s sighting) length() uint32 { return lengthOf(s.records, int(s.Victim), 0) }

// tries counts those of each variation at one place.
type tries [len(prog.Variations)]uint32

// A start is a sighting that tries start from.
type start struct {
	sighting
	routes [len(prog.Variations)]route
	tried  [len(prog.Variations)]bool
}

// A spot is a place at which each of prog.Variations is to be tried.
type spot struct {
	// The plainest sighting has the fewest calls before it, and in the longest the call
	// does most work. The latest has the file in another state each time.
	plainest, longest, latest *start

	risk             risk // the highest of its gaps
	chances, guesses [len(prog.Variations)]float64
	nearness         messages.Nearness // of its sightings
	bound            float64           // on the promise of its variations, which only news of the spot itself raises

	tries     *tries
	changes   tries  // of those, in another state than a sighting's
	nearby    *tries // at all spots in its stretch of code
	alongside *tries // at all in its section
	harmful   *tries // at all in its kind of call, those that have done harm
}

// A section is the part of one kind of call, or of its background work, that is under the same locks.
type section struct {
	call         string
	inBackground bool
	held         string
}

func (s sighting) section() section {
	held := s.OwnLocks
	if s.Kind == messages.GapKind_GAP_KIND_STEP {
		held = s.Held // only a file's
	}
	return section{s.call(), s.InBackground, fmt.Sprint(held)}
}

// chance takes a guess for as long as few tries have shown what a variation does in the spot's section.
func (at *spot) chance(variation int) float64 {
	return at.chances[variation] + at.guesses[variation]/float64(1+at.alongside[variation])
}

// promise falls with each try. Most bugs need one state of several, so a first try that shows nothing says little.
// What has done harm at one gap of a call mostly does the same at the next.
func (at *spot) promise(variation int) float64 {
	chance := at.chance(variation)
	if chance == 0 {
		return 0
	}
	return chance / ((1 + 0.6*float64(at.tries[variation])) * float64(1+at.harmful[variation]) * at.crowding(variation))
}

// see passes over a sighting that is further from the focus, or in a far rarer call.
func (at *spot) see(s sighting) {
	for aim, risk := range s.risk() {
		at.risk[aim] = max(at.risk[aim], risk)
	}
	switch {
	case at.latest == nil, s.Nearness > at.latest.Nearness, s.Nearness == at.latest.Nearness &&
		s.commonness() >= 2*at.latest.commonness():
		seen := &start{sighting: s}
		at.plainest, at.longest, at.latest = seen, seen, seen
		at.nearness = s.Nearness
	case s.Nearness < at.latest.Nearness, 2*s.commonness() <= at.latest.commonness():
	case s.calls < at.plainest.calls:
		at.plainest = &start{sighting: s}
	case s.length() > at.longest.length() && s.cost < dearest:
		at.longest = &start{sighting: s}
	case s.cost < 1.5*at.latest.cost:
		at.latest = &start{sighting: s}
	}
}

// crowding is 1 or more. A mistake mostly shows all through a function or
// a section, so one try there says something of the rest.
func (at *spot) crowding(variation int) float64 {
	others := func(all *tries) float64 { return float64(all[variation] - min(all[variation], at.tries[variation])) }
	return 1 + 0.1*others(at.nearby) + 0.2*math.Sqrt(others(at.alongside))
}
