package deadlock

import (
	"cmp"
	"math"
	"math/bits"
	"regexp"
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// A wait queue or a completion has no owner. What the sleeper did last is the evidence of who is to wake it.

const (
	// A wait is set up by the function that sleeps or by its caller, and within this many accesses.
	nearFrames, nearAccesses = 1, 64
	// Work is often queued by a sibling of the caller, as the flusher's is.
	queueingFrames = 2
	// A wait with no wait_event tests its condition in this many reads.
	conditionReads = 4
	// A work item's lockdep map lies within this many bytes of its start.
	workSize = 64
)

// near returns the last steps of the sleeper, the last first.
func (s *sleeper) near() []step {
	accesses := 0
	for i, at := range s.past {
		if at.Kind == trace.Access {
			accesses++
		}
		if at.distance > nearFrames || accesses > nearAccesses {
			return s.past[:i]
		}
	}
	return s.past
}

func (s *sleeper) reads() (reads []step) {
	for _, at := range s.near() {
		if at.Kind == trace.Access && !at.Writes() && at.Size <= 8 {
			reads = append(reads, at)
		}
	}
	return reads
}

// condition returns the reads between joining a wait queue and sleeping, or else the last few.
func (s *sleeper) condition() []step {
	reads := s.reads()
	n := slices.IndexFunc(reads, func(read step) bool { return read.seq < s.asleep })
	switch {
	case n < 0:
		return reads
	case n > 0:
		return reads[:n]
	default:
		return reads[:min(len(reads), conditionReads)]
	}
}

// byCounter finds the sleepers that have raised a word of the condition more often than lowered it.
func (h *hang) byCounter(s *sleeper) (waits []wait) {
	for _, read := range s.condition() {
		for _, other := range h.sleepers {
			if raised := h.unbalanced(other, read); read.seq > s.asleep && other != s && raised != none {
				waits = append(waits, wait{s, other, h.fieldName(read.seq), raises, raised})
			}
		}
	}
	return waits
}

// unbalanced returns the sleeper's last step up of a counter that it did not undo, or none.
func (h *hang) unbalanced(s *sleeper, counter step) int {
	sum := 0
	for _, at := range s.past {
		if at.Addr == counter.Addr && isChange(at.Record) {
			if sum += h.direction(at.PC); sum > 0 {
				return at.seq
			}
		}
	}
	return none
}

var (
	stepsUp   = regexp.MustCompile(`(?:atomic|refcount)\w*_(?:inc|add)(?:_\w+)?\(|\w\+\+|\+\+\w|\+=`)
	stepsDown = regexp.MustCompile(`(?:atomic|refcount)\w*_(?:dec|sub)(?:_\w+)?\(|\w--|--\w|-=`)
)

// direction goes by a write's source, since a trace has no values.
func (h *hang) direction(pc trace.PC) int {
	for _, frame := range h.Site(pc).Frames {
		switch code := frame.Function + "( " + frame.Text; {
		case stepsUp.MatchString(code):
			return +1
		case stepsDown.MatchString(code):
			return -1
		}
	}
	return 0
}

// touches returns the locks that the sleeper took only to drop them. That tells lockdep of a wait for their holders.
func (s *sleeper) touches() (touches []step) {
	near := s.near()
	for i := 1; i < len(near); i++ {
		at, next := near[i], near[i-1]
		if at.Touches(*next.Record) {
			touches = append(touches, at)
		}
	}
	return touches
}

// byFlush finds the work item whose own map the sleeper touched.
func (h *hang) byFlush(s *sleeper) (waits []wait) {
	for _, touch := range s.touches() {
		for _, other := range h.sleepers {
			if begin, isWork := h.workOf(other); isWork && touch.Addr-h.Trace[begin].Addr < workSize {
				waits = append(waits, wait{s, other, "the work item that is flushed", begins, begin})
			}
		}
	}
	return waits
}

func (h *hang) workOf(s *sleeper) (begin int, isWork bool) {
	begin = h.contexts[s.context].begin
	return begin, s.context != 0 && h.Trace[begin].Family() == trace.Work
}

// byAnnotation finds the holders of a map that the sleeper touched, such as a journal's for its handles.
func (h *hang) byAnnotation(s *sleeper) (waits []wait) {
	for _, touch := range s.touches() {
		for _, c := range h.claimsOn(touch.Addr) {
			switch holder := h.claimant(c); {
			case holder == nil || c.pending:
			case holder.context != h.Trace[c.Taken].Context: // a worker takes its queue's map before the item begins
				waits = append(waits, wait{s, holder, "a work queue", works, h.contexts[holder.context].begin})
			default:
				waits = append(waits, wait{s, holder, h.LockName(touch.seq), takes, c.Taken})
			}
		}
	}
	return waits
}

// byWakeUp finds a kernel thread that the sleeper woke from its main loop, such as a journal's.
func (h *hang) byWakeUp(s *sleeper) (waits []wait) {
	for _, at := range s.near() {
		for _, other := range h.sleepers {
			if at.Kind == trace.Release && other != s && h.wakesFromIdle(at, other) {
				waits = append(waits, wait{s, other, "its request", serves, none})
			}
		}
	}
	return waits
}

// wakesFromIdle takes a thread's main loop to be at depth 1, or at 0 if it began while calls were not recorded.
func (h *hang) wakesFromIdle(wakeUp step, s *sleeper) bool {
	if _, isWork := h.workOf(s); isWork || !s.isIn("kthread") {
		return false
	}
	return none != h.LastBefore(s.asleep, func(r *trace.Record) bool {
		idled := r.Kind == trace.Sleep || r.Kind == trace.Acquire && r.Family() == trace.WakeUp
		return idled && r.Context == s.context && r.Depth <= 1 && r.Flags == wakeUp.Flags && r.Addr == wakeUp.Addr
	})
}

// byQueueing finds the work that the sleeper queued, or that the completion of its I/O did.
func (h *hang) byQueueing(s *sleeper) (waits []wait) {
	for _, other := range h.sleepers {
		begin, isWork := h.workOf(other)
		if !isWork || other == s {
			continue
		}
		causes := h.causesOf(other)
		queued := func(at step) bool {
			isItem := at.Family() == trace.Work && at.Addr == h.Trace[begin].Addr
			return at.Kind == trace.Release && at.distance <= queueingFrames &&
				(isItem || slices.Contains(causes, at.seq))
		}
		if slices.ContainsFunc(s.past, queued) {
			waits = append(waits, wait{s, other, "the work that it queued", begins, begin})
		}
	}
	return waits
}

// causesOf returns the Release that started a sleeper's work item, the one that started that one's context, and so on.
func (h *hang) causesOf(s *sleeper) (causes []int) {
	const most = 4 // a bio, its completion, and two stages of work
	begin, isWork := h.workOf(s)
	for isWork && len(causes) < most && h.Trace[begin].Family() != trace.Task {
		key := h.Trace[begin]
		cause := h.LastBefore(begin, func(r *trace.Record) bool {
			return r.Kind == trace.Release && r.Flags == key.Flags && r.Addr == key.Addr
		})
		if cause == none {
			break
		}
		causes = append(causes, cause)
		begin = h.contexts[h.Trace[cause].Context].begin
	}
	return causes
}

// byCondition finds the sleeper that last changed a word of the condition, as the holder of a range's lock does.
func (h *hang) byCondition(s *sleeper) []wait {
	waits := h.changersOf(s, s.condition())
	return waits[:min(len(waits), 1)]
}

func (h *hang) changersOf(s *sleeper, reads []step) (waits []wait) {
	for _, read := range reads {
		changed := h.lastChangeFor(*read.Record)
		if changed == none {
			continue
		}
		switch other := h.stuckSince(changed); {
		case h.contexts[h.Trace[changed].Context].ended: // as the completion of I/O does, which queues the rest
			waits = append(waits, h.forFinishers(s, h.fieldName(read.seq), changed, trace.Work)...)
		case other != nil && other != s && other.madeLately(changed):
			waits = append(waits, wait{s, other, h.fieldName(read.seq), changes, changed})
		}
	}
	return waits
}

// lastChangeFor keeps to the flags that a read tests, since others in their word change for other reasons.
// It takes any change if the word is a number, or if the flags are yet to be set.
func (h *hang) lastChangeFor(read trace.Record) int {
	const mostFlags = 8
	if tested := h.Use(read).Bits; bits.OnesCount64(tested) <= mostFlags {
		if changed := h.lastChange(read, tested); changed != none {
			return changed
		}
	}
	return h.lastChange(read, math.MaxUint64)
}

// lastChange returns the last write that may have changed some bits of a word, or none.
func (h *hang) lastChange(word trace.Record, mask uint64) int {
	return h.LastBefore(len(h.Trace), func(r *trace.Record) bool {
		if !isChange(r) || !r.Overlaps(word) {
			return false
		}
		changed, known := h.ChangedBits(r.PC)
		if r.Addr > word.Addr {
			changed <<= 8 * (r.Addr - word.Addr)
		} else {
			changed >>= 8 * (word.Addr - r.Addr)
		}
		return !known || r.Size > 8 || changed&mask != 0
	})
}

func isChange(r *trace.Record) bool {
	return r.Kind == trace.Access && r.Writes() && !r.Flags.Has(trace.Unchanged)
}

func (h *hang) fieldName(seq int) string { return cmp.Or(h.Field(seq).Name, "a word") }
