package explain

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Work that queues itself again makes chains without end.
const maxCauses = 8

// causesOf follows the callback graph from a record back to a system call, and
// returns the Release that is each of its edges.
func causesOf(t trace.Trace, seq int) (releases []int) {
	for len(releases) < maxCauses {
		start := lastBefore(t, seq, func(r *trace.Record) bool {
			return r.Context == t[seq].Context && (r.Kind == trace.Begin || r.Kind == trace.Syscall)
		})
		if start < 0 || t[start].Kind == trace.Syscall || t[start].Addr == 0 {
			break
		}
		// A callback runs because it was queued, and a kernel thread because it was last woken.
		if t[start].Family() == trace.Task {
			start = seq
		}
		key := t[lastBefore(t, seq+1, func(r *trace.Record) bool { return r.Context == t[seq].Context && r.Kind == trace.Begin })].Addr
		seq = lastBefore(t, start, func(r *trace.Record) bool {
			return r.Kind == trace.Release && r.Addr == key && r.Context != t[seq].Context
		})
		if seq < 0 {
			break
		}
		releases = append(releases, seq)
	}
	return releases
}

// lastBefore returns -1 if no record before end matches.
func lastBefore(t trace.Trace, end int, matches func(*trace.Record) bool) int {
	for end--; end >= 0 && !matches(&t[end]); {
		end--
	}
	return end
}

func (e explainer) causes(releases []int) (causes []*messages.Cause) {
	for _, seq := range releases {
		cause := &messages.Cause{How: e.Trace[seq].Family().String(), Context: e.context(seq)}
		cause.Frame = firstOutside(e.stack(seq), func(f *messages.Frame) bool {
			return strings.HasPrefix(f.File, "block/") || strings.HasPrefix(f.File, "kernel/") && !strings.Contains(f.File, "planted")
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

func isAllocator(f *messages.Frame) bool {
	return strings.HasPrefix(f.File, "mm/") && (strings.Contains(f.Function, "alloc") || strings.Contains(f.File, "alloc"))
}

func (e explainer) allocation(s scene.Scene) *messages.Allocation {
	addr := max(s.A.Addr, s.B.Addr)
	if object := e.Object(s.Second); object.Alloc != fields.None {
		return &messages.Allocation{Site: firstOutside(e.stack(object.Alloc), isAllocator), Size: object.Size, Offset: uint32(addr - object.Start)}
	}
	// The guest follows a hold with the origin of an object that is older than the trace.
	for _, r := range e.Trace[s.Hold:s.Second] {
		if r.Kind == trace.Origin && r.Context == s.A.Context {
			site := firstOutside(e.Sites.Frames(uint32(r.PC)), isAllocator)
			return &messages.Allocation{Site: site, Size: r.Size, Offset: uint32(addr - r.Addr), BeforeSnapshot: true}
		}
	}
	return nil
}
