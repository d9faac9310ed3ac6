package explain

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Work that queues itself again makes chains without end.
const maxCauses = 8

// causesOf follows the callback graph from a record back to a system call, and
// returns the Release that is each of its edges.
func (e explainer) causesOf(seq int) (releases []int) {
	t := e.Trace
	for len(releases) < maxCauses {
		start := e.LastBefore(seq, func(r *trace.Record) bool {
			return r.Context == t[seq].Context && (r.Kind == trace.Begin || r.Kind == trace.Syscall)
		})
		if start < 0 || t[start].Kind == trace.Syscall || t[start].Addr == 0 {
			break
		}
		// A callback runs because it was queued, and a kernel thread because it was last woken.
		if t[start].Family() == trace.Task {
			start = seq
		}
		isBegin := func(r *trace.Record) bool { return r.Context == t[seq].Context && r.Kind == trace.Begin }
		key := t[e.LastBefore(seq+1, isBegin)].Addr
		seq = e.LastBefore(start, func(r *trace.Record) bool {
			return r.Kind == trace.Release && r.Addr == key && r.Context != t[seq].Context
		})
		if seq < 0 {
			break
		}
		releases = append(releases, seq)
	}
	return releases
}

func (e explainer) causes(access int) (causes []*messages.Cause) {
	for _, seq := range e.causesOf(access) {
		cause := &messages.Cause{How: e.Trace[seq].Family().String(), Context: e.Context(seq)}
		cause.Frame = firstOutside(e.Stack(seq), func(f *messages.Frame) bool {
			return strings.HasPrefix(f.File, "block/") ||
				strings.HasPrefix(f.File, "kernel/") && !strings.Contains(f.File, "planted")
		})
		causes = append(causes, cause)
	}
	return causes
}

// firstOutside returns the first frame of a stack that is no helper and no part of some machinery.
func firstOutside(stack []*messages.Frame, machinery func(*messages.Frame) bool) *messages.Frame {
	if outside := slices.DeleteFunc(slices.Clone(stack), machinery); len(outside) > 0 {
		stack = outside
	}
	return messages.CallerFrame(stack)
}
