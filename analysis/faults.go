package analysis

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

const faultHeading = "The allocation that was made to fail"

func faultOf(f *messages.Finding) []*messages.Frame {
	for _, backtrace := range f.Backtraces {
		if backtrace.Heading == faultHeading {
			return backtrace.Frames
		}
	}
	return nil
}

// addFault tells harm's report which allocation was made to fail before it.
func addFault(run *index.Run, f *messages.Finding) {
	if faultOf(f) != nil {
		return
	}
	if stack := oops.FailedAllocation(run.Sites, run.Console); len(stack) > 0 {
		f.Backtraces = append(f.Backtraces, &messages.Backtrace{Heading: faultHeading, Frames: stack})
	}
}

// FailedAllocation names the one that was made to fail before some harm, if any was.
func FailedAllocation(found *messages.Finding) []string { return innermost(faultOf(found)) }

// innermost names an allocation in any build. Its own function may be a helper that many use.
func innermost(stack []*messages.Frame) (functions []string) {
	const enough = 3
	for _, frame := range stack[:min(len(stack), enough)] {
		functions = append(functions, frame.Function)
	}
	return functions
}

// failsTheSame reports whether a run had the quarry's fault. A program only counts
// allocations, so an edit that adds or removes one moves the fault and has fixed nothing.
func failsTheSame(run *index.Run, quarry *messages.Quarry) bool {
	return len(quarry.FailedAllocation) == 0 ||
		slices.Equal(innermost(oops.FailedAllocation(run.Sites, run.Console)), quarry.FailedAllocation)
}
