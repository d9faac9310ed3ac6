package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// How many of a side's accesses are searched, each way, for others to the same bytes.
const nearby = 16

// steps returns the interleaving of a collision: for each side its locks, and its
// accesses to the racing bytes.
func (e explainer) steps(c conflict.Conflict) (steps []*messages.Step) {
	texts := map[int]string{}
	for _, a := range []conflict.Access{c.A, c.B} {
		held := e.Held(a.Seq)
		for _, lock := range held {
			texts[lock.Taken] = "takes " + e.LockName(lock.Taken)
		}
		if len(held) > 0 {
			innermost := held[len(held)-1].Taken
			texts[e.unlockOf(innermost, a.Seq)] = "drops " + e.LockName(innermost)
		}
		for _, near := range slices.Concat(a.Neighbours(-1, nearby), a.Neighbours(+1, nearby)) {
			if c.IsRacedOn(near) {
				texts[near.Seq] = e.accessText(near)
			}
		}
		texts[a.Seq] = "* " + e.accessText(a)
	}
	texts[c.Hold] = "is held"
	delete(texts, -1)
	for _, seq := range slices.Sorted(maps.Keys(texts)) {
		steps = append(steps, &messages.Step{Second: e.Trace[seq].Context != c.A.Context, Text: texts[seq]})
	}
	return steps
}

// unlockOf returns -1 if the context does not drop the lock itself.
func (e explainer) unlockOf(taken, after int) int {
	lock := &e.Trace[taken]
	i := slices.IndexFunc(e.Trace[after:], func(r trace.Record) bool {
		return r.Kind == trace.Unlock && r.Context == lock.Context && lockset.LockOf(&r) == lockset.LockOf(lock)
	})
	if i < 0 {
		return -1
	}
	return after + i
}

func (e explainer) accessText(a conflict.Access) string {
	text, value := "reads", a.Before()
	if a.Writes() {
		text, value = "writes", a.After()
	}
	if value != nil {
		text += fmt.Sprintf(" %#x", *value)
	}
	return fmt.Sprint(text, ", line ", messages.SourceFrame(e.Sites.Frames(uint32(a.PC))).Line)
}
