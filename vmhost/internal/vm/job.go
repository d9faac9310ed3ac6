package vm

import (
	"errors"
	"time"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
)

// A Job is all that decides a run.
type Job struct {
	Mount        shm.Mount
	Disk         shm.Disk
	Mounted      Mounted // with those two, if there is a snapshot of that
	Instructions []*messages.Instruction
	Schedule     *messages.Schedule
	Limit        time.Duration // of the guest's allowance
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

// ErrBadJob marks a job that does not fit the guest. Trying again cannot help.
var ErrBadJob = errors.New("the guest cannot run this")
