package crash

import (
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// One round of a loop is taken to have fewer records than this.
const longestRound = 1 << 18

// loopOf returns the stack of a loop in which a trace ends, or nil. The NMI finds that loop at no fixed place,
// but it is in the outermost function that its context still comes back to.
func loopOf(run *index.Run) []*messages.Frame {
	if len(run.Trace) < longestRound || run.Trace.Progresses() {
		return nil
	}
	var looper trace.ContextID
	records, outermost := map[trace.ContextID]int{}, map[trace.ContextID]int{}
	for seq := len(run.Trace) - longestRound; seq < len(run.Trace); seq++ {
		r := &run.Trace[seq]
		if r.Kind != trace.Access && r.Kind != trace.Call {
			continue
		}
		if known, has := outermost[r.Context]; !has || r.Depth < run.Trace[known].Depth {
			outermost[r.Context] = seq
		}
		if records[r.Context]++; records[r.Context] > records[looper] {
			looper = r.Context
		}
	}
	if records[looper] < longestRound/8 {
		return nil
	}
	return run.Stack(outermost[looper])
}
