package deadlock

import "github.com/fsrace/fsrace/messages/trace"

// A wait says that one sleeper needs something of another context, and which record shows that.
type wait struct {
	waiter *sleeper
	holder *sleeper // nil if that context is not stuck
	object string   // what the waiter waits for
	deed   deed
	seq    int // of the deed, or none
}

// A deed ties a holder to a wait. Its words go before the object.
type deed struct{ does, did, done string }

var (
	takes    = deed{"takes", "has", "Taken"}
	asks     = deed{"asks to write", "is queued ahead to write", "Asked for"}
	sets     = deed{"sets", "last set", "Set"}
	raises   = deed{"raises", "has raised", "Raised"}
	changes  = deed{"changes", "last changed", "Changed"}
	starts   = deed{"starts", "started", "Started"}
	works    = deed{"", "runs an item of", ""}
	begins   = deed{"begins", "runs", ""}
	serves   = deed{"", "was woken for", ""}
	finishes = deed{"", "was started to finish", ""}
	thaws    = deed{"", "has not finished", ""}
)

// waitsOf goes by the surest evidence that there is, since weaker evidence would tie in tasks that only queue.
func (h *hang) waitsOf(s *sleeper) []wait {
	if s.context == 0 {
		return nil
	}
	var family trace.Family
	if s.sleep != none {
		family = h.Trace[s.sleep].Family()
	}
	switch {
	case family == trace.Contention:
		return h.forLock(s)
	case family == trace.Semaphore:
		return h.forSemaphore(s)
	case family == trace.Bit:
		return h.forBit(s, h.Trace[s.sleep].Addr, h.Trace[s.sleep].Size)
	case s.isIn(folioWait):
		return h.forFolio(s)
	}
	for _, evidence := range []func(*sleeper) []wait{
		h.byCounter, h.byFlush, h.byWakeUp, h.byAnnotation, h.byQueueing, h.byCondition,
	} {
		if waits := evidence(s); len(waits) > 0 {
			return waits
		}
	}
	return nil
}
