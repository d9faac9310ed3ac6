package actors

import (
	"context"
	"errors"
	"fmt"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// An executor owns one VM, and turns each RunRequested into a RunFinished and a trace.
type executor struct {
	*crew
	vm *vmhost.VM
}

func (c *crew) newExecutor(ctx context.Context) (behaviour, error) {
	vm, err := c.machine.Start(ctx)
	if err != nil {
		return nil, err
	}
	if !c.machine.Repeats() {
		c.warn("runs do not repeat under this QEMU, so few races will be confirmed or replay: docs/guest.md names those that work")
	} else if !vm.FastReset() {
		c.warn("the fast reset failed its check with this QEMU, so runs use the plain one, which is slower")
	}
	return &executor{crew: c, vm: vm}, nil
}

func (e *executor) close() { e.vm.Close() }

func (e *executor) step(ctx context.Context) error {
	return receive(ctx, e.post, e.requests, 1, each(func(request *messages.RunRequested) error {
		result, fsck, err := e.execute(ctx, request)
		// An image that does not mount, or a user's one program, is the end of the campaign.
		if errors.Is(err, vmhost.ErrBadTarget) || errors.Is(err, vmhost.ErrBadRun) && e.identity.Program != nil {
			return fatal{err}
		} else if err != nil {
			return err
		}
		return e.publish(ctx, request, result, fsck)
	}))
}

func (e *executor) execute(ctx context.Context, request *messages.RunRequested) (result vmhost.Result, fsck *messages.Fsck, err error) {
	instructions, err := corpus.Flatten(request.Program)
	if err != nil {
		return result, nil, fmt.Errorf("%w: %w", vmhost.ErrBadRun, err)
	}
	if request.Trial != nil {
		return e.vm.RunAndCheck(ctx, instructions, request.Schedule)
	}
	result, err = e.vm.Run(ctx, instructions, request.Schedule)
	return result, nil, err
}

// publish leaves its blocks on the bus even if another attempt was first, since
// after an outage that other one may be this one. They go with the winner's.
func (e *executor) publish(ctx context.Context, request *messages.RunRequested, result vmhost.Result, fsck *messages.Fsck) error {
	finished := &messages.RunFinished{
		Request: request, Outcome: result.Outcome, Records: uint32(len(result.Trace)), FinishedAt: timestamppb.Now(), Fsck: fsck, Window: result.Window,
		ResetUs: uint32(result.Reset.Microseconds()), GuestUs: uint32(result.Guest.Microseconds()),
	}
	if result.Window != nil && request.Purpose() != messages.Explore {
		result.Window.Output = nil
	}
	if result.Outcome.IsKernelFailure() {
		finished.Console = result.Console
	}
	defer e.ran()
	// The run is paid for, so it is published even if we are told to stop.
	anyway := context.WithoutCancel(ctx)
	return e.endure(ctx, func() (err error) {
		if finished.TraceBlocks == nil {
			if finished.TraceBlocks, err = e.bus.PutTrace(anyway, e.identity.Id, request.RunId, result.Trace); err != nil {
				return err
			}
			e.pocket.put(finished, result.Trace)
		}
		_, err = e.bus.Publish(anyway, e.identity.Id, messages.Finished, request.RunId, finished)
		return err
	})
}
