package analysis

import (
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Crash describes a run in which the kernel crashed or hung. Runs that failed in
// the same way get the same id. The run's trace must be valid or empty.
func (c *Checker) Crash(run *messages.RunFinished, t trace.Trace) *messages.Crash {
	crash := &messages.Crash{Console: run.Console, Request: run.Request}
	if run.Outcome == messages.Outcome_OUTCOME_HUNG {
		crash.Title, crash.Backtraces = oops.Hang(c.kernel.Sites, run.Console, t)
	} else {
		var stack []*messages.Frame
		crash.Title, stack = oops.Crash(c.kernel.Sites, run.Console)
		if len(stack) > 0 {
			crash.Backtraces = []*messages.Backtrace{{Frames: stack}}
		}
	}
	crash.Id = messages.ID(c.fs, crash.Title)
	return crash
}

// CrashSite returns the line at fault. It is empty for a hang, and for a crash that has no backtrace.
func CrashSite(crash *messages.Crash) *messages.Frame {
	if _, isHang := oops.Waiters(crash.Title); isHang || len(crash.Backtraces) == 0 {
		return &messages.Frame{}
	}
	return messages.SourceFrame(oops.Fault(crash.Backtraces[0].Frames))
}
