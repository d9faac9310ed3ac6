// Package vm runs programs in a guest, each from the same snapshot.
package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost/internal/qemu"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// An instance is one QEMU with its memories.
type instance struct {
	*qemu.Process
	ram       shm.RAM
	stateFile *shm.Mapping
	shared    shm.Memory

	snapshot *Snapshot
	reset    reset
	text     shm.Span // that no run has changed
	stream   *stream  // while a workload runs
}

func newInstance(config qemu.Config, state qemu.StateFile) (_ *instance, err error) {
	in := &instance{}
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	var errs [3]error
	in.ram.Mapping, errs[0] = shm.Map("ram", config.RAMSize())
	in.shared.Mapping, errs[1] = shm.Map("shared", shm.Size)
	in.stateFile, errs[2] = shm.Map("state", len(state))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("no memory for a VM: %w", err)
	}
	copy(in.stateFile.Bytes, state)
	config.RAM = in.ram.File
	config.Shared = in.shared.File
	config.State = in.stateFile.File
	in.Process, err = qemu.Start(config)
	if err != nil {
		return nil, err
	}
	return in, in.Continue()
}

func (in *instance) close() {
	if in.Process != nil {
		in.Close()
	}
	in.ram.Close()
	in.shared.Close()
	in.stateFile.Close()
}

// resume starts an instance that can load state. A load fails until the
// firmware has mapped the shared memory where the state expects it.
func resume(ctx context.Context, snapshot *Snapshot, reset reset) (*instance, error) {
	in, err := newInstance(qemu.Config{Large: snapshot.Large}, snapshot.File)
	if err != nil {
		return nil, err
	}
	err = poll(ctx, time.Minute, in.SharedMemoryMapped)
	if err == nil {
		err = in.Stop()
	}
	if err != nil {
		in.close()
		return nil, fmt.Errorf("the VM's firmware did not start: %w", err)
	}
	in.snapshot, in.reset = snapshot, reset
	in.shared.SetPlainText(snapshot.RAM, snapshot.HookCalls)
	return in, nil
}

var errTimeout = errors.New("it took too long")

func poll(ctx context.Context, limit time.Duration, done func() (bool, error)) error {
	for deadline := time.Now().Add(limit); time.Now().Before(deadline); time.Sleep(5 * time.Millisecond) {
		if ok, err := done(); ok || err != nil || ctx.Err() != nil {
			return errors.Join(err, ctx.Err())
		}
	}
	return errTimeout
}

func (in *instance) run(ctx context.Context, job Job) (result Result, err error) {
	began := time.Now()
	if !in.resumes(job) {
		if err := in.prepare(job); err != nil {
			return result, err
		}
		if err := in.Continue(); err != nil {
			return result, err
		}
	}
	started := time.Now()
	if job.Streams() {
		result, err = in.window(ctx, job)
	} else {
		result, err = in.execute(ctx, job)
	}
	if result.Outcome.IsKernelFailure() {
		result.Trace.FillSlots()
		in.text = shm.Span{}
	}
	if job.startsMounted() {
		result.Console = job.Mounted.Console + result.Console
	}
	result.Reset = started.Sub(began)
	result.Guest = time.Since(started)
	if job.KeepDisk {
		result.Disk = in.shared.Disk(job.Disk)
	}
	if job.KeepLog && !result.Outcome.IsKernelFailure() {
		result.Log = in.shared.Log()
	}
	return result, err
}

func (in *instance) execute(ctx context.Context, job Job) (Result, error) {
	stopped, isSlow, err := in.await(ctx, job)
	if err != nil {
		return Result{}, err
	}
	var result Result
	if isSlow {
		result.Outcome, err = messages.Outcome_OUTCOME_COMPLETE, in.Stop()
	} else {
		result, err = in.conclude(ctx, stopped)
	}
	var truncated bool
	result.Trace, truncated = in.shared.Trace()
	if truncated && result.Outcome == messages.Outcome_OUTCOME_COMPLETE {
		result.Outcome = messages.Outcome_OUTCOME_TRUNCATED
	}
	return result, err
}

// await waits for the guest to stop, or for its time to be up. A guest that has filled its trace and still gets
// somewhere is slow, and does not hang. With its calls in turn it is given up at once, since no gap would be seen.
// So is a guest in a loop that has outlasted its time before.
func (in *instance) await(ctx context.Context, job Job) (stopped, isSlow bool, err error) {
	const look = 500 * time.Millisecond
	judged := job.KeepDisk && !job.LogDisk // the image of a trial, or an aged one, is of use only at the end
	for left := newAllowance(job.Limit, in.ProcessorTime); left.remains(); {
		if stopped, err := in.AwaitStop(ctx, min(look, job.Limit)); stopped || err != nil {
			return stopped, false, err
		}
		if !judged && in.shared.Claimed() > trace.MaxRecords+shm.Lag {
			full, _ := in.shared.Trace()
			judged, isSlow = true, full.Progresses()
			if !isSlow && in.snapshot.confirmed.has(Result{Outcome: messages.Outcome_OUTCOME_HUNG, Trace: full}) {
				break
			}
		}
		if isSlow && job.Schedule.GetInTurn() {
			break
		}
	}
	return false, isSlow, nil
}

// conclude says how a guest ended that has stopped, or whose time is up.
func (in *instance) conclude(ctx context.Context, stopped bool) (result Result, err error) {
	if !stopped {
		if err := in.interrupt(ctx); err != nil {
			return result, err
		}
	}
	switch status := in.shared.Status(); {
	case !stopped || status == shm.Hung:
		result.Outcome = messages.Outcome_OUTCOME_HUNG
	case status != shm.Done:
		result.Outcome = messages.Outcome_OUTCOME_CRASHED
	default:
		result.Outcome = messages.Outcome_OUTCOME_COMPLETE
	}
	result.Console, err = in.Console()
	return result, err
}

// interrupt stops a guest that will not stop. An NMI makes it print its stack first.
func (in *instance) interrupt(ctx context.Context) error {
	if err := in.InjectNMI(); err != nil {
		return err
	}
	if _, err := in.AwaitStop(ctx, 3*time.Second); err != nil {
		return err
	}
	return in.Stop()
}

// probe runs a small fixed job with delays, and returns a hash of its trace.
func (in *instance) probe(ctx context.Context) ([sha256.Size]byte, error) {
	const mkdir = 83
	job := Job{
		Mount:    shm.Mount{Type: "tmpfs"},
		Schedule: &messages.Schedule{MeanGap: 20, MaxDelay: 4},
		Limit:    time.Minute,
	}
	for i := range uint32(12) {
		name := &messages.Operand{Value: &messages.Operand_Data{Data: []byte{'a' + byte(i), 0}}}
		actions := []*messages.Action{{Syscall: mkdir, Operands: []*messages.Operand{name}}}
		job.Instructions = append(job.Instructions, &messages.Instruction{Thread: i % 3, Actions: actions})
	}
	result, err := in.run(ctx, job)
	if err == nil && result.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		err = KernelFailure(fmt.Errorf("the guest cannot run the simplest program; its console says:\n%s",
			result.Console))
	}
	return sha256.Sum256(result.Trace.Bytes()), err
}
