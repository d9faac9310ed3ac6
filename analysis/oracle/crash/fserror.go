package crash

import (
	"fmt"
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// fsErrorOf returns the error that a file system reported on a sound image, when nothing asked for one. The console
// says that there was one. The trace has to show the call that reported it, which gives its time and its stack.
func fsErrorOf(run *index.Run) *messages.Finding {
	reported, found := oops.FirstFSError(run.Console)
	if !found || !run.SoundImage {
		return nil
	}
	isReporter := map[uint32]bool{}
	seq := slices.IndexFunc(run.Trace[:askedFrom(run)], func(r trace.Record) bool {
		if _, known := isReporter[r.Size]; r.Kind == trace.Call && !known {
			isReporter[r.Size] = reported.Reporter.MatchString(run.Sites.Function(r.Size))
		}
		return r.Kind == trace.Call && isReporter[r.Size]
	})
	if seq < 0 {
		return nil
	}
	stack := run.Stack(seq)
	if len(stack) == 0 || slices.ContainsFunc(stack, decodesHandle) {
		return nil
	}
	site := messages.CallerFrame(stack)
	title := fmt.Sprintf("%s at %s in %s", reported.What, site.Location(), site.Function)
	return newFinding(run, title, stack[slices.Index(stack, site):])
}

var askers = []string{"shutdown", "fail_alloc", "fail_io"}

// askedFrom returns the seq from which the program has asked for errors. A power cut comes with the unmount.
func askedFrom(run *index.Run) int {
	calls, cut := run.Request.GetProgram().GetCalls(), false
	for seq := range run.Trace {
		switch r := &run.Trace[seq]; {
		case r.Kind != trace.Syscall:
		case r.Size == trace.Unmount && cut, int(r.Size) < len(calls) && slices.Contains(askers, calls[r.Size].Name):
			return seq
		case int(r.Size) < len(calls) && calls[r.Size].Name == "power_cut":
			cut = true
		}
	}
	return len(run.Trace)
}

// A stale handle may lead to anything, and not every file system can tell that from damage.
func decodesHandle(frame *messages.Frame) bool {
	return frame.Function == "exportfs_decode_fh_raw" //nolint:misspell // the kernel's name
}
