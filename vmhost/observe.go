package vmhost

import (
	"context"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost/internal/image"
	"github.com/fsrace/fsrace/vmhost/internal/vm"
)

// FileSystem returns the one that the VM runs programs on.
func (v *VM) FileSystem() FileSystem { return v.machine.fs }

// Observe is Run with the guest's log. If the schedule's inspection is thorough, that has the disk's requests too.
func (v *VM) Observe(
	ctx context.Context, program []*messages.Instruction, schedule *messages.Schedule,
) (Result, error) {
	return v.run(ctx, observing(program, schedule))
}

func observing(program []*messages.Instruction, schedule *messages.Schedule) vm.Job {
	thorough := schedule.GetInspection().GetThorough()
	return vm.Job{
		Instructions: program, Schedule: schedule,
		KeepLog: schedule.GetInspection() != nil, LogDisk: thorough, KeepDisk: thorough,
	}
}

// ObserveUntraced has the guest's log, and no trace, delay or hold.
func (v *VM) ObserveUntraced(ctx context.Context, program []*messages.Instruction) (Result, error) {
	return v.vm.Run(ctx, v.machine.job(vm.Job{Instructions: program, Untraced: true, KeepLog: true}))
}

// Recover is ObserveUntraced on the image as some requests leave it. A mount that fails is a result.
func (v *VM) Recover(ctx context.Context, kept []observed.Request, program []*messages.Instruction) (Result, error) {
	job := v.machine.job(vm.Job{Instructions: program, Untraced: true, KeepLog: true, KeepDisk: true})
	job.Disk, job.Mounted = job.Disk.With(kept), vm.Mounted{}
	return v.vm.Run(ctx, job)
}

// Check runs fsck on the image of a run that has kept it. It has no verdict
// if the file system has no fsck, or was not unmounted.
func (v *VM) Check(ctx context.Context, result Result) (*messages.Fsck, error) {
	unmount, returned := ownResult(result, trace.Unmount)
	if result.Log != nil {
		call := result.Log.Call(trace.Unmount)
		unmount, returned = call.Result, call.Returned != observed.Never
	}
	if len(v.machine.fs.Fsck) == 0 || !returned || unmount != 0 {
		return nil, nil //nolint:nilnil // no verdict
	}
	return image.Check(ctx, v.machine.fs.Fsck, result.Disk)
}
