package vm

import (
	"context"
	"errors"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// Mounted is a guest that has mounted one image, with the trace of a run in turn. The zero value stands for none.
type Mounted struct {
	State
	Shared  *shm.Mounted
	Console string
}

// Mount takes a snapshot after the mount of a job. It has none to give if that does
// not go well, or if the guest is too old to wait there. Each run then mounts for itself.
func (s *Snapshot) Mount(ctx context.Context, job Job) (mounted Mounted, err error) {
	in, err := resume(ctx, s, plainReset)
	if err != nil {
		return mounted, err
	}
	defer in.close()
	job.Schedule, job.KeepLog, job.LogDisk = &messages.Schedule{InTurn: true}, true, true
	if err := in.prepare(job); err != nil {
		return mounted, err
	}
	in.shared.AwaitAfterMount()
	if err := in.Continue(); err != nil {
		return mounted, err
	}
	err = poll(ctx, job.Limit, func() (stopped bool, err error) {
		stopped, err = in.AwaitStop(ctx, 0)
		return stopped || in.shared.Awaits(), err
	})
	if err != nil && !errors.Is(err, errTimeout) {
		return mounted, err
	}
	if !in.shared.Awaits() {
		return mounted, nil
	}
	mounted.State, _, err = in.save()
	if err != nil {
		return mounted, err
	}
	mounted.Shared = in.shared.Mounted(job.Disk)
	mounted.Console, err = in.Console()
	return mounted, err
}

// startsMounted reports whether a job has the very mount of its snapshot, whose accesses are not traced.
func (j Job) startsMounted() bool {
	return j.Mounted.Shared != nil && (j.Untraced || j.Schedule.GetInTurn() || j.Schedule.GetSkipsMount())
}
