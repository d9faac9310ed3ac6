// Package runner runs a program in a VM and indexes its trace. Campaigns, replays and benchmarks all do so here.
package runner

import (
	"context"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

// keptConsole is enough for the first complaint of a kernel that goes on, with its stack.
const keptConsole = 32 << 10

// Run makes one run. A kernel's failure is an outcome, and not an error.
func Run(
	ctx context.Context, vm *vmhost.VM, request *messages.RunRequested,
) (*messages.RunFinished, trace.Trace, error) {
	instructions, effects, err := instructionsOf(vm, request)
	if err != nil {
		return nil, nil, fmt.Errorf("%w: %w", vmhost.ErrBadRun, err)
	}
	var result vmhost.Result
	var fsck *messages.Fsck
	if request.Trial != nil {
		result, fsck, err = vm.RunAndCheck(ctx, instructions, request.Schedule)
	} else {
		result, err = vm.Observe(ctx, instructions, request.Schedule)
	}
	if err != nil {
		return nil, nil, err
	}
	finished := &messages.RunFinished{
		Request: request, Outcome: result.Outcome, Records: uint32(len(result.Trace)),
		ResetUs: uint32(result.Reset.Microseconds()), GuestUs: uint32(result.Guest.Microseconds()),
		Fsck: fsck, Window: result.Window, FinishedAt: timestamppb.Now(),
		Console: result.Console, SoundImage: vm.MakesItsImage() && result.Window == nil,
	}
	if !result.Outcome.IsKernelFailure() {
		finished.Console = strings.ToValidUTF8(result.Console[:min(len(result.Console), keptConsole)], "")
	}
	if effects == nil || result.Outcome.IsKernelFailure() {
		return finished, result.Trace, nil
	}
	in := &inspector{ctx: ctx, vm: vm, result: result}
	finished.Inspected = in.judge(request, effects)
	return finished, result.Trace, in.err
}

// instructionsOf also returns the program's effects if the run is to be inspected, and has room for that.
func instructionsOf(vm *vmhost.VM, request *messages.RunRequested) ([]*messages.Instruction, *effect.Program, error) {
	if wanted := request.Schedule.GetInspection(); wanted != nil {
		effects, err := effect.Of(request.Program)
		if err != nil {
			return nil, nil, err
		}
		if instructions := effects.Observed(targetOf(vm).Ending(wanted)); instructions != nil {
			return instructions, effects, nil
		}
	}
	instructions, err := corpus.Flatten(request.Program)
	return instructions, nil, err
}

// Index takes a trace as it came from the guest. If that is missing or makes no sense, the run
// is indexed without it, and is marked as corrupt unless the kernel failed in it.
func Index(kernel *index.Kernel, finished *messages.RunFinished, t trace.Trace) *index.Run {
	if len(t) == int(finished.Records) && t.Validate() == nil {
		return kernel.Index(finished, t)
	}
	if !finished.Outcome.IsKernelFailure() {
		finished.Outcome = messages.Outcome_OUTCOME_CORRUPT
	}
	return kernel.Index(finished, nil)
}
