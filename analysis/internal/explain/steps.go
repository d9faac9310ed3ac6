package explain

import (
	"fmt"
	"maps"
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// How many of a side's accesses are searched, each way, for others to the same bytes.
const nearby = 16

// steps returns the interleaving of a collision: for each side its locks, and its
// accesses to the racing bytes.
func (e explainer) steps(s scene.Scene) (steps []*messages.Step) {
	texts := map[int]string{}
	for _, a := range []scene.Access{s.A, s.B} {
		taken := e.moments[a.Seq].taken
		for _, seq := range taken {
			texts[seq] = "takes " + e.LockName(seq)
		}
		if len(taken) > 0 {
			innermost := taken[len(taken)-1]
			texts[e.unlockOf(innermost, a.Seq)] = "drops " + e.LockName(innermost)
		}
		for _, near := range slices.Concat(a.Neighbours(-1, nearby), a.Neighbours(+1, nearby)) {
			if s.IsRacedOn(near) {
				texts[near.Seq] = e.accessText(near)
			}
		}
		texts[a.Seq] = "* " + e.accessText(a)
	}
	texts[s.Hold] = "is held"
	delete(texts, -1)
	for _, seq := range slices.Sorted(maps.Keys(texts)) {
		steps = append(steps, &messages.Step{Second: e.Trace[seq].Context != s.A.Context, Text: texts[seq]})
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

func (e explainer) accessText(a scene.Access) string {
	text, value := "reads", a.Before()
	if a.Writes() {
		text, value = "writes", a.After()
	}
	if value != nil {
		text += fmt.Sprintf(" %#x", *value)
	}
	return fmt.Sprint(text, ", line ", messages.SourceFrame(e.Sites.Frames(uint32(a.PC))).Line)
}
