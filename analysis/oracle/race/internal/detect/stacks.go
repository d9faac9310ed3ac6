package detect

import (
	"sort"

	"github.com/fsrace/fsrace/analysis/internal/order"
	"github.com/fsrace/fsrace/messages/trace"
)

// stacks knows when a place on a stack became part of a new frame. No allocation
// shows that, and waiters and work items live in frames all the time.
type stacks struct {
	byBase   map[trace.Addr]*stack
	last     *stack // most calls are on the same stack as the one before
	lastBase trace.Addr
}

// A stack keeps the calls that no later one has gone above: ever later, and ever lower.
type stack []call

type call struct {
	top  trace.Addr // of its frame, which like all that it calls lies below
	time order.Time
}

func (s *stacks) enter(top trace.Addr, now order.Time) {
	if base := top / trace.StackSize; s.last == nil || base != s.lastBase {
		if s.byBase == nil {
			s.byBase = map[trace.Addr]*stack{}
		}
		if s.byBase[base] == nil {
			s.byBase[base] = new(stack)
		}
		s.last, s.lastBase = s.byBase[base], base
	}
	calls := *s.last
	for len(calls) > 0 && calls[len(calls)-1].top <= top {
		calls = calls[:len(calls)-1]
	}
	calls = append(calls, call{top, now})
	*s.last = calls
}

func (s *stacks) has(addr trace.Addr) bool { return s.byBase[addr/trace.StackSize] != nil }

// reused reports whether addr is on a stack, in a frame that is younger than since.
func (s *stacks) reused(addr trace.Addr, since order.Time) bool {
	found := s.byBase[addr/trace.StackSize]
	if found == nil {
		return false
	}
	calls := *found
	highest := sort.Search(len(calls), func(i int) bool { return calls[i].time > since })
	return highest < len(calls) && addr < calls[highest].top
}
