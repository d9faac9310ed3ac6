package vm

import (
	"context"

	"github.com/fsrace/fsrace/messages"
)

// A VM runs jobs one after another.
type VM struct{ instance *instance }

// Start starts a VM with the fast reset if that gives the same trace as the
// plain one. The fast reset leans on QEMU's internals, so it is never assumed.
func Start(ctx context.Context, snapshot *Snapshot) (*VM, error) {
	if snapshot.Fast != nil {
		if in, err := resume(ctx, snapshot, fastReset); err == nil {
			if in.repeats(ctx) {
				return &VM{in}, nil
			}
			in.close()
		}
	}
	return startPlain(ctx, snapshot)
}

func startPlain(ctx context.Context, snapshot *Snapshot) (*VM, error) {
	in, err := resume(ctx, snapshot, plainReset)
	if err != nil {
		return nil, err
	}
	return &VM{in}, nil
}

// repeats probes twice: only the second run meets code translated before its reset.
func (in *instance) repeats(ctx context.Context) bool {
	for range 2 {
		if hash, err := in.probe(ctx); err != nil || hash != in.snapshot.Probe {
			return false
		}
	}
	return true
}

// Fast reports whether the VM uses the fast reset.
func (v *VM) Fast() bool { return v.instance.reset == fastReset }

// Run runs a job from the snapshot. After an error other than ErrBadJob, close the VM.
func (v *VM) Run(ctx context.Context, job Job) (Result, error) {
	result, err := v.instance.run(ctx, job)
	if err != nil || !result.Outcome.IsKernelFailure() {
		return result, err
	}
	if !v.Fast() {
		v.instance.snapshot.confirmed.add(result)
		return result, nil
	}
	if err := v.keepOrReplace(ctx); err != nil {
		return Result{}, err
	}
	if result.Window != nil && result.Outcome == messages.Outcome_OUTCOME_HUNG {
		return result, nil // most likely the workload's own doing, and as slow to repeat as it was to wait for
	}
	if v.instance.snapshot.confirmed.has(result) {
		return result, nil
	}
	// The fast reset could be to blame for a new failure, so only what the plain one shows counts.
	plain, err := startPlain(ctx, v.instance.snapshot)
	if err != nil {
		return Result{}, err
	}
	defer plain.Close()
	return plain.Run(ctx, job)
}

// keepOrReplace replaces the VM unless it still repeats. A dying kernel may have changed
// its own code, and the fast reset would keep the translation of that.
func (v *VM) keepOrReplace(ctx context.Context) error {
	if hash, err := v.instance.probe(ctx); err == nil && hash == v.instance.snapshot.Probe {
		return nil
	}
	fresh, err := Start(ctx, v.instance.snapshot)
	if err != nil {
		return err
	}
	v.Close()
	*v = *fresh
	return nil
}

// Resumes reports whether a job asks for the next window of the workload that the VM ran last.
func (v *VM) Resumes(job Job) bool { return v.instance.resumes(job) }

// Close ends the VM's QEMU. Closing nil does nothing.
func (v *VM) Close() {
	if v != nil {
		v.instance.close()
	}
}
