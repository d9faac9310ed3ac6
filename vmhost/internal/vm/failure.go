package vm

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"sync"

	"github.com/fsrace/fsrace/messages"
)

// ErrKernelFailed marks a kernel that fails before any program can run, as opposed to a fault of this machine.
var ErrKernelFailed = errors.New("the kernel failed")

// KernelFailure adds ErrKernelFailed to an error, and leaves its text alone.
func KernelFailure(err error) error { return kernelFailure{err} }

type kernelFailure struct{ error }

func (f kernelFailure) Unwrap() []error { return []error{f.error, ErrKernelFailed} }

// failures is a set of ways in which the kernel failed, which all VMs of a snapshot share.
type failures struct{ keys sync.Map }

func (f *failures) add(result Result) {
	if key := keyOf(result); key != "" {
		f.keys.Store(key, true)
	}
}

func (f *failures) has(result Result) bool {
	_, known := f.keys.Load(keyOf(result))
	return known
}

// stackFrame does not match what the unwinder only guesses, which has a question mark before it.
var stackFrame = regexp.MustCompile(`(?m)^(?:RIP: 0010:| )[\w.]+\+0x[0-9a-f]+`)

// keyOf tells loops apart by their sites, and other failures by the tops of the stacks on the console, whichever
// tasks have them. It is empty for a run that did not fail or that printed no stack.
func keyOf(result Result) string {
	const depth = 8 // past the scheduler's frames and a lock's, or those of a panic
	if !result.Outcome.IsKernelFailure() {
		return ""
	}
	if result.Outcome == messages.Outcome_OUTCOME_HUNG {
		if seq, loops := result.Trace.Loop(); loops {
			return fmt.Sprint("loop at ", result.Trace[seq].PC)
		}
	}
	own, _, _ := strings.Cut(result.Console, "Sending NMI") // what the other processors were doing is chance
	var stacks []string
	for dump := range strings.SplitSeq(own, "</TASK>") {
		if frames := stackFrame.FindAllString(dump, depth); len(frames) > 0 {
			stacks = append(stacks, result.Outcome.Word()+strings.Join(frames, ""))
		}
	}
	slices.Sort(stacks)
	return strings.Join(slices.Compact(stacks), "\n")
}
