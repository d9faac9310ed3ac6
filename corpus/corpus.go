package corpus

import (
	"math/rand/v2"

	"github.com/fsrace/fsrace/corpus/internal/evolve"
	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// A Corpus is a set of seeds, for making programs that suit any file system
// with no feedback. Its zero value is empty. A campaign uses an Evolution.
type Corpus struct {
	seeds evolve.Seeds
}

// Add keeps a program as a seed.
func (c *Corpus) Add(program *messages.Program) {
	// A seed that a newer fsrace stored may not unpack, and then counts as empty.
	p, _ := prog.FromMessage(program)
	c.seeds.Add(p)
}

// Len is the number of seeds.
func (c *Corpus) Len() int { return c.seeds.Len() }

// Next returns a program to try: a new one, seeds merged, or one changed.
func (c *Corpus) Next(random *rand.Rand) *messages.Program {
	target, _ := Target{}.resolve()
	g := prog.Generator{Rand: random, Target: target, Threads: defaultThreads}
	var p prog.Prog
	switch choice := random.IntN(4); {
	case c.Len() == 0 || choice == 0:
		p = g.Generate(15 + random.IntN(15))
	case choice == 1:
		p = c.seeds.Merge(g)
	default:
		p = c.seeds.Use(g)
		changes := []func(prog.Prog) prog.Prog{g.Add, g.Add, g.Mutate, g.Mutate, g.Delete, g.Shuffle}
		for range 2 + random.IntN(8) {
			p = changes[random.IntN(len(changes))](p)
		}
	}
	return evolve.Fit(g, p).Message()
}

// Delays returns a random schedule: delays per access, block or function, of
// the program, of the background or of both.
func Delays(random *rand.Rand) *messages.Schedule { return evolve.Delays(random) }
