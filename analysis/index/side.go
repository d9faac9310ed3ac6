package index

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Side describes an access for a report. It leaves out the number of the visit, which VisitsTo counts.
func (r *Run) Side(seq int) *messages.Side {
	access := r.Trace[seq]
	side := &messages.Side{
		Pc: uint32(access.PC), Seq: uint32(seq), Address: uint64(access.Addr), Size: access.Size,
		Flags: uint32(access.Flags), Cpu: uint32(access.CPU),
		Context: r.Context(seq), Stack: r.Stack(seq), Before: r.Before(seq), After: r.After(seq),
	}
	for _, lock := range r.Held(seq) {
		side.Locks = append(side.Locks, r.describeLock(lock))
	}
	// Findings are kept for good, so only the lines that a report shows are.
	source, caller := messages.SourceFrame(side.Stack), messages.CallerFrame(side.Stack)
	for _, frame := range side.Stack {
		if frame != source && frame != caller {
			frame.Text = ""
		}
	}
	return side
}

// A HeldLock is a lock that a context has, with the record at which it took that.
type HeldLock struct {
	lockset.Held
	Taken int
}

// Held returns the locks of a record's context, in the order taken.
func (r *Run) Held(seq int) (locks []HeldLock) {
	for held := range r.Locks.At(seq).All() {
		taken := r.LastBefore(seq, func(record *trace.Record) bool {
			return record.Addr == held.Addr && record.Context == r.Trace[seq].Context &&
				(record.Kind == trace.Lock || record.Kind == trace.SeqBegin) && lockset.LockOf(record) == held.Lock
		})
		locks = append(locks, HeldLock{held, max(0, taken)})
	}
	slices.Reverse(locks)
	return locks
}

func (r *Run) describeLock(held HeldLock) *messages.HeldLock {
	lock := &messages.HeldLock{Name: r.LockName(held.Taken), Shared: held.Shared}
	// The frame that took the lock, and not spin_lock or its like, inlined there.
	for _, frame := range r.Site(r.Trace[held.Taken].PC).Frames {
		if !strings.HasPrefix(frame.File, "include/") {
			lock.TakenAt = &messages.Frame{Function: frame.Function, File: frame.File, Line: frame.Line}
			break
		}
	}
	return lock
}
