package explain

import (
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/oracle/race/internal/conflict"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func isAllocator(f *messages.Frame) bool {
	return strings.HasPrefix(f.File, "mm/") &&
		(strings.Contains(f.Function, "alloc") || strings.Contains(f.File, "alloc"))
}

func (e explainer) allocation(c conflict.Conflict) *messages.Allocation {
	addr := max(c.A.Addr, c.B.Addr)
	if object := e.Object(c.Second); object.Alloc != fields.None {
		site := firstOutside(e.Stack(object.Alloc), isAllocator)
		return &messages.Allocation{Site: site, Size: object.Size, Offset: uint32(addr - object.Start)}
	}
	// The guest follows a hold with the origin of an object that is older than the trace.
	for _, r := range e.Trace[c.Hold:c.Second] {
		if r.Kind == trace.Origin && r.Context == c.A.Context {
			site := firstOutside(e.Sites.Frames(uint32(r.PC)), isAllocator)
			return &messages.Allocation{Site: site, Size: r.Size, Offset: uint32(addr - r.Addr), BeforeSnapshot: true}
		}
	}
	return nil
}
