package vm

import "time"

// An allowance is the time that a guest may take before it counts as hung. That is QEMU's processor time, so a busy
// host makes no hang. But a guest that has halted for good uses none, so it is also up if QEMU all but stands still.
type allowance struct {
	limit time.Duration
	clock func() time.Duration // of the processor
	start time.Duration

	// As QEMU last had used another hundredth of the limit.
	mark   time.Duration
	marked time.Time
}

func newAllowance(limit time.Duration, clock func() time.Duration) *allowance {
	now := clock()
	return &allowance{limit: limit, clock: clock, start: now, mark: now, marked: time.Now()}
}

func (a *allowance) remains() bool {
	now := a.clock()
	if now-a.mark >= a.limit/100 {
		a.mark, a.marked = now, time.Now()
	}
	return now-a.start < a.limit && time.Since(a.marked) < a.limit
}
