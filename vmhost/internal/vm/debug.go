package vm

import (
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// Debug runs a job until the guest claims a slot of its trace, and then has QEMU
// wait for gdb on a socket. After that the VM is good only for Close.
func (v *VM) Debug(ctx context.Context, job Job, slot uint32, socket string) error {
	in := v.instance
	if err := in.prepare(job); err != nil {
		return err
	}
	in.shared.PauseAt(slot)
	if err := in.Continue(); err != nil {
		return err
	}
	stopped, err := in.AwaitStop(ctx, job.Limit*time.Duration(1+job.Schedule.GetWindow()))
	if err != nil {
		return err
	}
	if !stopped || in.shared.Status() != shm.Running {
		return errors.New("the guest did not stop at the collision")
	}
	in.shared.Unpause()
	return in.ServeGDB(socket)
}
