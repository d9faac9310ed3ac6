// Package vm runs programs in a guest, each from the same snapshot.
package vm

import (
	"context"
	"crypto/sha256"
	"errors"
	"fmt"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost/internal/qemu"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// A Job is all that decides a run.
type Job struct {
	Mount        shm.Mount
	Disk         shm.Disk
	Instructions []*messages.Instruction
	Schedule     *messages.Schedule
	Limit        time.Duration // of real time, after which the guest counts as hung
	KeepDisk     bool
	Untraced     bool
	KeepLog      bool
	LogDisk      bool // too; such a run goes on to its end, even if its trace does not
}

// A Result is what came of a run. A kernel's failure is a result, not an error.
type Result struct {
	Outcome      messages.Outcome
	Trace        trace.Trace
	Console      string
	Reset, Guest time.Duration
	Disk         shm.Disk         // as the run left it, if the job says to keep it
	Log          *observed.Log    // likewise, unless it did not fit
	Window       *messages.Window // if it ran a workload
}

// An instance is one QEMU with its memories.
type instance struct {
	*qemu.Process
	ram, state *shm.Mapping
	shared     shm.Memory
	stream     *stream // while a workload runs
}

func newInstance(config qemu.Config, state []byte) (_ *instance, err error) {
	in := &instance{}
	defer func() {
		if err != nil {
			in.close()
		}
	}()
	var errs [3]error
	in.ram, errs[0] = shm.Map("ram", config.RAMSize())
	in.shared.Mapping, errs[1] = shm.Map("shared", shm.Size)
	in.state, errs[2] = shm.Map("state", len(state))
	if err := errors.Join(errs[:]...); err != nil {
		return nil, fmt.Errorf("no memory for a VM: %w", err)
	}
	copy(in.state.Bytes, state)
	config.RAM = in.ram.File
	config.Shared = in.shared.File
	config.State = in.state.File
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
	in.state.Close()
}

// resume starts an instance that can load state. A load fails until the
// firmware has mapped the shared memory where the state expects it.
func resume(ctx context.Context, snapshot *Snapshot, state []byte) (*instance, error) {
	in, err := newInstance(qemu.Config{Large: snapshot.Large}, state)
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
	in.ram.Write(snapshot.RAM)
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

// ErrBadJob marks a job that does not fit the guest. Trying again cannot help.
var ErrBadJob = errors.New("the guest cannot run this")

func (in *instance) run(ctx context.Context, snapshot *Snapshot, job Job) (result Result, err error) {
	began := time.Now()
	if !in.resumes(job) {
		if err := in.prepare(snapshot, job); err != nil {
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
	}
	result.Reset = started.Sub(began)
	result.Guest = time.Since(started)
	if job.KeepDisk {
		result.Disk = in.shared.Disk(job.Disk.Size)
	}
	if job.KeepLog && !result.Outcome.IsKernelFailure() {
		result.Log = in.shared.Log()
	}
	return result, err
}

// prepare lays a job out, and brings the guest back to its snapshot.
func (in *instance) prepare(snapshot *Snapshot, job Job) error {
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
		in.shared.SetDisk(job.Disk),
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
	return in.reset(snapshot)
}

func (in *instance) reset(snapshot *Snapshot) error {
	// After a single load, about one run in twenty on a busy host starts with
	// a stale interrupt flag, and crashes. A second load clears it.
	for range 2 {
		if err := in.Load(); err != nil {
			return err
		}
	}
	return in.ram.Restore(snapshot.RAM)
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
func (in *instance) await(ctx context.Context, job Job) (stopped, isSlow bool, err error) {
	const look = 500 * time.Millisecond
	judged := job.KeepDisk && !job.LogDisk // the image of a trial, or an aged one, is of use only at the end
	for deadline := time.Now().Add(job.Limit); time.Now().Before(deadline); {
		if stopped, err := in.AwaitStop(ctx, min(look, job.Limit)); stopped || err != nil {
			return stopped, false, err
		}
		if !judged && in.shared.Claimed() > trace.MaxRecords+shm.Lag {
			full, _ := in.shared.Trace()
			judged, isSlow = true, full.Progresses()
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
func (in *instance) probe(ctx context.Context, snapshot *Snapshot) ([sha256.Size]byte, error) {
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
	result, err := in.run(ctx, snapshot, job)
	if err == nil && result.Outcome != messages.Outcome_OUTCOME_COMPLETE {
		err = KernelFailure(fmt.Errorf("the guest cannot run the simplest program; its console says:\n%s",
			result.Console))
	}
	return sha256.Sum256(result.Trace.Bytes()), err
}
