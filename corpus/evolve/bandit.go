package evolve

import (
	"math"
	"math/rand/v2"

	"github.com/fsrace/fsrace/messages"
)

const (
	// What a run costs besides its records, in records: the reset, and the way through the actors.
	overhead = 150_000
	// How much of a move's record its latest run makes up.
	recency = 0.08
	// The least share of a move against the best, so that its luck can change.
	floor = 0.12
	// Pairs are after races, in code that is covered already, so their yield says too little of them.
	pairFloor = 0.7
)

// A bandit gives each move a share of the runs by what it has yielded lately.
//
// The paper's loops take 500 runs to give up on one program, and many more while
// timing alone brings new alias pairs. That is minutes of a whole machine. So the
// limits here are upper bounds, and a loop may take an outer step at any time.
type bandit struct {
	yields map[messages.Origin]float64
	last   uint64 // the run, which may be delivered again
}

func newBandit() bandit { return bandit{yields: map[messages.Origin]float64{}} }

// learn returns a run's yield: its worth against its cost. The root keeps one
// windfall from deciding the next hundred runs.
func (b *bandit) learn(run uint64, move messages.Origin, worth int, records uint32) float64 {
	yield := math.Sqrt(float64(worth) * overhead / float64(overhead+records))
	if old, tried := b.yields[move]; !tried {
		b.yields[move] = yield
	} else if run != b.last {
		b.yields[move] = old + recency*(yield-old)
	}
	b.last = run
	return yield
}

func (b *bandit) choose(random *rand.Rand, moves []messages.Origin) messages.Origin {
	best := 1.0
	for _, move := range moves {
		best = max(best, b.yields[move])
	}
	var all weighted[messages.Origin]
	for _, move := range moves {
		share := 1.0
		if yield, tried := b.yields[move]; tried {
			ratio := yield / best
			share = max(floor, ratio*ratio*ratio)
		}
		if move == messages.Origin_ORIGIN_PAIR {
			share = max(share, pairFloor)
		}
		all.offer(random, move, share)
	}
	return all.chosen
}
