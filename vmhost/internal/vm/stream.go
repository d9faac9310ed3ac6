package vm

import (
	"context"
	"errors"
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

const (
	// A hold near a window's end needs room to meet its partner.
	overhang = trace.WindowRecords / 2
	// The guest counts records in 32 bits.
	lastWindow = math.MaxUint32/trace.WindowRecords - 4
)

// A stream is a workload's execution. Between two windows its QEMU is frozen, which
// the guest cannot notice: it counts time in instructions, and never waits for us.
type stream struct {
	past     trace.Past
	schedule *messages.Schedule // of the window that comes next
	printed  uint64
	ended    *Result // less its trace, once the guest has stopped
}

// Streams reports whether a job runs a workload, whose trace comes a window at a time.
func (j Job) Streams() bool { return j.workload() != nil }

// isHarness reports whether the job's workload takes an argument. It then begins its trace itself.
func (j Job) isHarness() bool { return len(j.workload().GetOperands()) > 0 }

func (j Job) workload() *messages.Action {
	for _, instruction := range j.Instructions {
		for _, action := range instruction.Actions {
			if action.Op == messages.Op_OP_WORKLOAD {
				return action
			}
		}
	}
	return nil
}

func (in *instance) resumes(job Job) bool {
	s := in.stream
	return s != nil && s.schedule != nil && job.Streams() && proto.Equal(s.schedule, job.Schedule)
}

// window runs on to the job's window and returns that, or the last if the workload ends before it.
func (in *instance) window(ctx context.Context, job Job) (result Result, err error) {
	s := in.stream
	for {
		from := s.past.Records
		to := from + trace.WindowRecords
		wanted := from/trace.WindowRecords >= min(job.Schedule.GetWindow(), lastWindow)
		if wanted && len(job.Schedule.GetHolds()) > 0 {
			to += overhang
		}
		if err := in.advance(ctx, to+shm.Lag, job.Limit); err != nil {
			return result, err
		}
		claimed := max(from, in.shared.Claimed())
		records, whole := in.shared.Records(from, min(to, claimed))
		if !whole {
			return result, errors.New("this host stood still for so long that the guest overwrote its trace")
		}
		if s.ended == nil || claimed > to {
			result = Result{Outcome: messages.Outcome_OUTCOME_COMPLETE, Window: &messages.Window{Continues: true}}
		} else {
			result = *s.ended
			wanted = true
			result.Window = &messages.Window{}
		}
		if wanted {
			return in.deliver(result, records, job), nil
		}
		s.past.Add(records)
	}
}

func (in *instance) deliver(result Result, records trace.Trace, job Job) Result {
	s := in.stream
	w := result.Window
	var recalled int
	result.Trace, recalled = s.past.Resume(records)
	w.First = s.past.Records
	w.Recalled = uint32(recalled)
	printed := s.printed
	w.Output, s.printed = in.shared.Output(printed)
	w.OutputLost = s.printed - printed - uint64(len(w.Output))
	if w.Continues && w.First/trace.WindowRecords == lastWindow {
		w.Continues = false
		result.Outcome = messages.Outcome_OUTCOME_TRUNCATED
	}
	s.schedule = nil
	if w.Continues && len(job.Schedule.GetHolds()) == 0 {
		s.past.Add(records)
		s.schedule = job.Schedule.NextWindow()
	}
	return result
}

// advance lets the guest run until it has claimed some records or has stopped, and leaves it frozen.
func (in *instance) advance(ctx context.Context, records uint32, limit time.Duration) error {
	s := in.stream
	if s.ended != nil {
		return nil
	}
	in.Thaw()
	for left := newAllowance(limit, in.ProcessorTime); in.shared.Claimed() < records; {
		stopped, err := in.AwaitStop(ctx, 4*time.Millisecond)
		if err != nil {
			return err
		}
		if stopped || !left.remains() {
			ended, err := in.conclude(ctx, stopped)
			s.ended = &ended
			return err
		}
	}
	in.Freeze()
	return nil
}

// abandon ends a stream, if there is one, so that the instance can be reset.
func (in *instance) abandon() error {
	if in.stream == nil {
		return nil
	}
	in.stream = nil
	in.Thaw()
	if err := in.Stop(); err != nil {
		return err
	}
	_, err := in.Console() // or the next run would be blamed for what this one printed
	return err
}
