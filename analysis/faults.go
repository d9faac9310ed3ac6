package analysis

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

// addFault tells harm's report which allocation was made to fail before it.
func addFault(run *index.Run, f *messages.Finding) {
	const heading = "The allocation that was made to fail"
	if !f.Harmful() || !f.Confirmed ||
		slices.ContainsFunc(f.Backtraces, func(b *messages.Backtrace) bool { return b.Heading == heading }) {
		return
	}
	if stack := oops.FailedAllocation(run.Sites, run.Console); len(stack) > 0 {
		f.Backtraces = append(f.Backtraces, &messages.Backtrace{Heading: heading, Frames: stack})
	}
}
