package vm

import (
	"context"
	"errors"
	"io"
	"testing"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

func jobOf(op messages.Op, schedule *messages.Schedule) Job {
	return Job{Instructions: []*messages.Instruction{{Actions: []*messages.Action{{Op: op}}}}, Schedule: schedule}
}

// withoutQEMU has only the shared memory, whose pages are not allocated until they are written.
func withoutQEMU(t *testing.T) *instance {
	mapping, err := shm.Map("shared", shm.Size)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(mapping.Close)
	return &instance{shared: shm.Memory{Mapping: mapping}}
}

func TestAJobThatDoesNotFitIsBad(t *testing.T) {
	in := withoutQEMU(t)
	for name, job := range map[string]Job{
		"holds":    {Schedule: &messages.Schedule{Holds: make([]*messages.Hold, 17)}},
		"thread":   {Instructions: []*messages.Instruction{{Thread: 8, Actions: []*messages.Action{{}}}}},
		"no steps": {Instructions: []*messages.Instruction{{}}},
		"options":  {Mount: shm.Mount{Options: string(make([]byte, 1000))}},
	} {
		if err := in.prepare(job); !errors.Is(err, ErrBadJob) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestOnlyTheNextWindowOfAnUnheldWorkloadResumes(t *testing.T) {
	in := withoutQEMU(t)
	deliver := func(schedule *messages.Schedule, continues bool) {
		in.stream = &stream{}
		records := trace.Trace{{Kind: trace.Begin, Context: 1}}
		result := Result{Window: &messages.Window{Continues: continues}}
		in.deliver(result, records, jobOf(messages.Op_OP_WORKLOAD, schedule))
	}
	resumes := func(schedule *messages.Schedule) bool { return in.resumes(jobOf(messages.Op_OP_WORKLOAD, schedule)) }

	first := &messages.Schedule{Seed: 1}
	deliver(first, true)
	if !resumes(first.NextWindow()) {
		t.Error("the next window does not resume")
	}
	if resumes(first) || resumes(&messages.Schedule{Seed: 2, Window: 1}) {
		t.Error("another schedule resumes")
	}
	if in.resumes(jobOf(messages.Op_OP_SYSCALL, first.NextWindow())) {
		t.Error("a program resumes")
	}
	deliver(first, false)
	if resumes(first.NextWindow()) {
		t.Error("a workload that has ended resumes")
	}
	held := &messages.Schedule{Holds: []*messages.Hold{{Pc: 1}}}
	deliver(held, true)
	if resumes(held.NextWindow()) {
		t.Error("a workload that was held resumes")
	}
}

func TestPollSaysWhyItEnded(t *testing.T) {
	never := func() (bool, error) { return false, nil }
	cancelled, cancel := context.WithCancel(t.Context())
	cancel()
	for want, got := range map[error]error{
		nil:              poll(t.Context(), time.Minute, func() (bool, error) { return true, nil }),
		io.EOF:           poll(t.Context(), time.Minute, func() (bool, error) { return false, io.EOF }),
		errTimeout:       poll(t.Context(), time.Millisecond, never),
		context.Canceled: poll(cancelled, time.Minute, never),
	} {
		if !errors.Is(got, want) {
			t.Errorf("got %v, want %v", got, want)
		}
	}
}

func TestAKernelFailureKeepsItsCause(t *testing.T) {
	err := KernelFailure(io.EOF)
	if !errors.Is(err, ErrKernelFailed) || !errors.Is(err, io.EOF) || err.Error() != io.EOF.Error() {
		t.Errorf("got %v", err)
	}
}

func TestAFailureIsKnownByItsStacks(t *testing.T) {
	const (
		get   = "task:a pid:1\n <TASK>\n ? stale+0x1/0x9\n get+0x5/0x10\n </TASK>\n"
		again = "task:b pid:2\n <TASK>\n get+0x5/0x10\n </TASK>\n"
		put   = "task:c pid:3\n <TASK>\n put+0x5/0x10\n </TASK>\n"
		later = "task:c pid:3\n <TASK>\n put+0x9/0x10\n </TASK>\n"
	)
	hung := func(console string) Result { return Result{Outcome: messages.Outcome_OUTCOME_HUNG, Console: console} }
	var known failures
	known.add(hung(get + put))
	known.add(hung("no stack"))
	known.add(Result{Outcome: messages.Outcome_OUTCOME_COMPLETE, Console: later})
	for console, want := range map[string]bool{
		put + again: true, get + again + put: true, get + put + "Sending NMI\n" + later: true,
		get: false, get + later: false, later: false, "no stack": false,
	} {
		if known.has(hung(console)) != want {
			t.Errorf("known is not %v for:\n%s", want, console)
		}
	}
	if known.has(Result{Outcome: messages.Outcome_OUTCOME_CRASHED, Console: get + put}) {
		t.Error("a crash is taken for a hang")
	}
}
