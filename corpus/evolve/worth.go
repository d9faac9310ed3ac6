package evolve

import (
	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// What a run's news is worth. A campaign sees several times as many alias pairs as
// branches, and most new ones come of mere timing. A race is what it is all for.
const (
	aliasWorth  = 1
	branchWorth = 8
	raceWorth   = 160

	// The first runs find something new in every call. Later ones would bring the rest again.
	maxPrimitives = 6
)

// A worth is shared out by call, with trace.NoCall for what no call can claim.
type worth map[uint32]int

func (e *Evolution) worth(judged *messages.RunJudged) worth {
	w := worth{trace.NoCall: raceWorth * int(judged.Leads.GetNewRaces())}
	// The checker's replica may be stale. The merger has the last word.
	for _, credit := range judged.Leads.GetCredits() {
		w[credit.Call] += branchWorth * int(min(credit.Branches, judged.NewBranches))
		if e.policy.has(Alias) {
			w[credit.Call] += aliasWorth * int(min(credit.Aliases, judged.NewAliases))
		}
	}
	return w
}

func (w worth) total() (sum int) {
	for _, part := range w {
		sum += part
	}
	return sum
}

// primitives prunes a fruitful run's program, and splits it around the calls that bore the fruit.
func (e *Evolution) primitives(judged *messages.RunJudged, w worth) (seeds []*messages.SeedAdded) {
	if w.total() == 0 {
		return nil
	}
	p, err := prog.Unpack(judged.Request.Program)
	if err != nil {
		return nil
	}
	places := p.Indexes()
	unclaimed := 0
	// A new race, or what shows only in the unmount, may be the work of any call.
	if w[trace.NoCall] >= branchWorth {
		unclaimed = 1
	}
	split := p.Prune(judged.Results).Split(func(c *prog.Call) int { return w[places[c]] + unclaimed })
	touches := map[*prog.Call][]*messages.SiteStat{}
	for _, touch := range judged.Leads.GetTouches() {
		if int(touch.Call) < len(p) {
			touches[p[touch.Call]] = append(touches[p[touch.Call]], touch.Site)
		}
	}
	for rank, primitive := range split {
		seed := &messages.SeedAdded{RunId: judged.Request.RunId, Program: primitive.Message()}
		for i, call := range primitive {
			for _, site := range touches[call] {
				seed.Touches = append(seed.Touches, &messages.Touch{Call: uint32(i), Site: site})
			}
			delete(touches, call)
		}
		// A site is reported once, so the seed that has it is the only way to it, even if that seed is known.
		if len(seed.Touches) > 0 || rank < maxPrimitives && !e.seeds.has(primitive) {
			seeds = append(seeds, seed)
		}
	}
	return seeds
}
