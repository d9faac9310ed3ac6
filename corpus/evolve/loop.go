package evolve

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/messages"
)

// loopMoves has the innermost first. A move's index is its depth from the inside.
var loopMoves = []messages.Origin{
	messages.Origin_ORIGIN_REPEAT, messages.Origin_ORIGIN_MODIFY, messages.Origin_ORIGIN_EXTEND,
}

// A loop is one program on its way through the three nested loops, between two runs.
type loop struct {
	program   prog.Prog
	results   []int64 // of its calls, which count as having succeeded until they have run
	fruitless [3]int  // tries in a row, the current one among them
	promise   float64
}

func newLoop(p prog.Prog) *loop {
	return &loop{program: p, results: make([]int64, len(p)), fruitless: [3]int{1, 1, 1}}
}

func (l *loop) isSpent(limits Limits) bool {
	return !slices.ContainsFunc(loopMoves, func(move messages.Origin) bool { return l.allows(move, limits) })
}

func (l *loop) allows(move messages.Origin, limits Limits) bool {
	level := slices.Index(loopMoves, move)
	return l.fruitless[level] < [...]int{limits.Repeat, limits.Modify, limits.Extend}[level]
}

// step begins a try of one loop, and with it the first try of each loop inside that.
// A run costs far more than a change, so a try makes several.
func (l *loop) step(g prog.Generator, move messages.Origin) {
	level := slices.Index(loopMoves, move)
	l.fruitless[level]++
	for inner := range level {
		l.fruitless[inner] = 1
	}
	var changes []func(prog.Prog) prog.Prog
	switch move {
	case messages.Origin_ORIGIN_MODIFY:
		changes = append(changes, g.Mutate, g.Mutate, g.Mutate, g.Mutate, g.Mutate, g.Shuffle)
	case messages.Origin_ORIGIN_EXTEND:
		l.program = l.program.Prune(l.results)
		changes = append(changes, g.Add, g.Add, g.Delete)
	default:
		return
	}
	for range 3 + g.IntN(12) {
		l.program = changes[g.IntN(len(changes))](l.program)
	}
	l.program = fit(g, l.program)
	l.results = make([]int64, len(l.program))
}

// learn counts a fruitful run for the current try of all three loops.
func (l *loop) learn(results []int64, yield float64) {
	l.results = results
	l.promise = l.promise/4 + yield
	if yield > 0 {
		l.fruitless = [3]int{}
	}
}

// maxLoops bounds those that wait. The least promising gives way, and its primitives live on.
const maxLoops = 64

// loops are those that wait for their next run, the most promising first.
type loops []*loop

func byPromise(a, b *loop) int { return cmp.Compare(b.promise, a.promise) }

// ranked sorts loops in place, and returns those that may wait.
func (ls loops) ranked(limits Limits) loops {
	ls = slices.DeleteFunc(ls, func(l *loop) bool { return l.isSpent(limits) })
	slices.SortStableFunc(ls, byPromise)
	return ls[:min(len(ls), maxLoops)]
}

func (ls *loops) put(l *loop, limits Limits) {
	if l.isSpent(limits) {
		return
	}
	// A promise dates from when coverage was easier to come by.
	for _, waiting := range *ls {
		waiting.promise *= 0.98
	}
	at, _ := slices.BinarySearchFunc(*ls, l, byPromise)
	*ls = slices.Insert(*ls, at, l)
	*ls = (*ls)[:min(len(*ls), maxLoops)]
}

// best returns the index of the most promising loop that allows a move, or -1.
func (ls *loops) best(move messages.Origin, limits Limits) int {
	return slices.IndexFunc(*ls, func(l *loop) bool { return l.allows(move, limits) })
}

func (ls *loops) take(i int) *loop {
	l := (*ls)[i]
	*ls = slices.Delete(*ls, i, i+1)
	return l
}
