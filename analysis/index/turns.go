package index

import (
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// NoTurn stands for the mount, the unmount, and all of a run whose calls are not in turn.
const NoTurn = -1

// turnStarts has the seq at which each call of a run in turn begins, and then that at which the last turn ends.
var turnStarts = PerRun(func(r *Run) (starts []int) {
	if !r.Request.GetSchedule().GetInTurn() {
		return nil
	}
	for seq := range r.Trace {
		switch record := &r.Trace[seq]; {
		case record.Kind != trace.Syscall:
		case int(record.Size) == len(starts):
			starts = append(starts, seq)
		case record.Size == trace.Unmount:
			return append(starts, seq)
		}
	}
	return append(starts, len(r.Trace))
})

// Turn returns the index of the call that began last before a record, or NoTurn.
func (r *Run) Turn(seq int) int {
	starts := turnStarts(r)
	begun, _ := slices.BinarySearch(starts, seq+1)
	if begun == len(starts) {
		return NoTurn
	}
	return begun - 1
}

// TurnLengths returns how many records each turn has.
func (r *Run) TurnLengths() (lengths []uint32) {
	starts := turnStarts(r)
	for i := 1; i < len(starts); i++ {
		lengths = append(lengths, uint32(starts[i]-starts[i-1]))
	}
	return lengths
}

// MaySleep reports whether a record is a visit at which its context could have slept.
func (r *Run) MaySleep(seq int) bool {
	switch record := &r.Trace[seq]; record.Kind {
	case trace.Access:
		return record.CPU.Shield() == 0 && !r.Locks.At(seq).InRCU()
	case trace.Lock, trace.Call:
		return record.Flags.Has(trace.Parkable)
	default:
		return false
	}
}

// CanPark reports whether ParkAt takes a record.
func (r *Run) CanPark(seq int) bool { return r.MaySleep(seq) && r.Turn(seq) != NoTurn }

// ParkAt returns the park that stops this run just before a record, until the end of its program.
func (r *Run) ParkAt(seq int, visits Visits) *messages.Hold {
	pc, turn := r.Trace[seq].PC, r.Turn(seq)
	return &messages.Hold{
		Mode: messages.HoldMode_HOLD_MODE_PARK, Pc: uint32(pc), Call: uint32(turn),
		Skip:  visits.Before(seq, pc) - visits.Before(turnStarts(r)[turn], pc),
		Until: uint32(len(r.Request.GetProgram().GetCalls())),
	}
}

// Parks returns the seqs of the run's Park records.
func (r *Run) Parks() []int { return parks(r) }

var parks = PerRun(func(r *Run) (seqs []int) {
	for seq := range r.Trace {
		if r.Trace[seq].Kind == trace.Park {
			seqs = append(seqs, seq)
		}
	}
	return seqs
})
