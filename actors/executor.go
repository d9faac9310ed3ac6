package actors

import (
	"context"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost"
)

// An executor owns one VM, and turns each RunRequested into a RunFinished and a trace.
type executor struct {
	*campaign
	vm *vmhost.VM
}

func (c *campaign) newExecutor(ctx context.Context) (behaviour, error) {
	vm, err := c.Machine.Start(ctx)
	if err != nil {
		return nil, err
	}
	if c.Machine.Accel() == vmhost.TCG && !vm.FastReset() {
		c.Warn("the fast reset failed its check with this QEMU, so runs use the plain one, which is slower")
	}
	return &executor{campaign: c, vm: vm}, nil
}

func (e *executor) close() { e.vm.Close() }

func (e *executor) step(ctx context.Context) error {
	// The scheduler's window keeps the checker's backlog short. Nothing answers
	// for the archiver, so the VMs look for themselves.
	archive, err := e.queues.archiver.Progress(ctx)
	if err != nil {
		return err
	}
	if archive.Backlog > e.window() {
		time.Sleep(20 * time.Millisecond)
		return nil
	}
	return receive(e.queues.executor, func(request *messages.RunRequested, _ bool) error { return e.execute(ctx, request) })
}

func (e *executor) execute(ctx context.Context, request *messages.RunRequested) error {
	instructions, err := corpus.Flatten(request.Program)
	if err != nil {
		return fmt.Errorf("%w: %w", vmhost.ErrBadRun, err)
	}
	var result vmhost.Result
	var fsck *messages.Fsck
	if request.Trial != nil {
		result, fsck, err = e.vm.RunAndCheck(ctx, instructions, request.Schedule)
	} else {
		result, err = e.vm.Run(ctx, instructions, request.Schedule)
	}
	if err != nil {
		return err
	}
	finished := &messages.RunFinished{
		Request: request, Outcome: result.Outcome, Records: uint32(len(result.Trace)), FinishedAt: timestamppb.Now(), Fsck: fsck,
		ResetUs: uint32(result.Reset.Microseconds()), GuestUs: uint32(result.Guest.Microseconds()),
	}
	if result.Outcome.IsKernelFailure() {
		finished.Console = result.Console
	}
	// The run is paid for, so it is published even if we are told to stop.
	ctx = context.WithoutCancel(ctx)
	if finished.TraceBlocks, err = e.Store.PutTrace(ctx, e.ID(), request.RunId, result.Trace); err != nil {
		return err
	}
	first, err := e.Store.Publish(ctx, e.ID(), messages.Finished, request.RunId, finished)
	if err == nil && !first {
		e.Store.DropAttempt(ctx, finished)
	}
	return err
}
