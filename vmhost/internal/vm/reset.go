package vm

import (
	"errors"
	"fmt"

	"github.com/fsrace/fsrace/vmhost/internal/qemu"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// A reset is a way back to a snapshot.
type reset bool

const plainReset, fastReset reset = false, true

// prepare lays a job out, and brings the guest back to its snapshot.
func (in *instance) prepare(job Job) error {
	if err := in.abandon(); err != nil {
		return err
	}
	in.shared.Clear()
	if job.Untraced || job.isHarness() {
		in.shared.TraceNothing()
	}
	if job.KeepLog {
		in.shared.KeepLog(job.LogDisk)
	}
	err := errors.Join(
		in.setDisk(job),
		in.shared.SetProgram(job.Mount, job.Instructions),
		in.shared.SetSchedule(job.Schedule))
	if err != nil {
		return fmt.Errorf("%w: %w", ErrBadJob, err)
	}
	if job.Streams() {
		in.shared.AddScratchDisk()
		in.shared.Stream(job.Schedule.GetWindow())
		in.stream = &stream{}
	}
	if job.startsMounted() {
		return in.load(job.Mounted.State)
	}
	return in.load(in.snapshot.State)
}

func (in *instance) setDisk(job Job) error {
	if job.startsMounted() {
		return in.shared.SetMounted(job.Mounted.Shared)
	}
	return in.shared.SetDisk(job.Disk)
}

func (in *instance) load(state State) error {
	devices := state.Plain
	if in.reset == fastReset && state.Fast != nil {
		devices = state.Fast
	}
	// A load begins by resetting the processors and then the devices, which can leave a processor with a stale
	// interrupt from the last run. A second reset clears that, and costs little if nothing was loaded in between.
	for _, load := range []qemu.State{devices.Empty(), devices} {
		qemu.StateFile(in.stateFile.Bytes).Put(load)
		if err := in.Load(); err != nil {
			return err
		}
	}
	err := in.ram.Restore(state.RAM, in.text)
	in.text = shm.TextOf(in.snapshot.HookCalls)
	return err
}
