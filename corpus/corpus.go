package corpus

import (
	"math/rand/v2"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

const (
	threads = 3
	// A run pays for a mount and an unmount, so very short programs waste it,
	// and long ones make reports hard to read.
	minCalls, maxCalls = 15, 40
)

// A Corpus is the programs that added coverage. Its zero value is empty.
type Corpus struct {
	seeds []seed
}

type seed struct {
	program *messages.Program
	uses    int
}

// Add keeps a program as a seed.
func (c *Corpus) Add(program *messages.Program) { c.seeds = append(c.seeds, seed{program: program}) }

// Len is the number of seeds.
func (c *Corpus) Len() int { return len(c.seeds) }

// Next returns a program to try: a new one, two seeds merged, or one changed.
func (c *Corpus) Next(random *rand.Rand) *messages.Program {
	g := prog.Generator{Rand: random, Threads: threads}
	var p prog.Prog
	switch choice := random.IntN(4); {
	case len(c.seeds) == 0 || choice == 0:
		p = g.Generate(minCalls + random.IntN(maxCalls-minCalls))
	case choice == 1:
		p = g.Merge(c.use(random), c.use(random))
	default:
		p = c.use(random)
		changes := []func(prog.Prog) prog.Prog{g.Add, g.Add, g.Mutate, g.Mutate, g.Delete, g.Shuffle}
		for range 2 + random.IntN(8) {
			p = changes[random.IntN(len(changes))](p)
		}
	}
	for len(p) > maxCalls {
		p = g.Delete(p)
	}
	for len(p) < minCalls {
		p = g.Add(p)
	}
	return p.Message()
}

// use returns a copy of the least used of a few seeds drawn at random.
func (c *Corpus) use(random *rand.Rand) prog.Prog {
	chosen := &c.seeds[random.IntN(len(c.seeds))]
	for range 3 {
		if other := &c.seeds[random.IntN(len(c.seeds))]; other.uses < chosen.uses {
			chosen = other
		}
	}
	chosen.uses++
	// A seed that a newer fsrace stored may not unpack, and then counts as empty.
	p, _ := prog.FromMessage(chosen.program)
	return p
}

// Delays returns a random schedule. The gaps range from a few accesses, which
// splits short critical sections, to thousands, which reorders whole calls.
func Delays(random *rand.Rand) *messages.Schedule {
	return &messages.Schedule{Seed: random.Uint64(), MeanGap: 32 << random.IntN(7), MaxDelay: 2 << random.IntN(3)}
}
