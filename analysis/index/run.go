package index

import (
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Run is one run of a Kernel, indexed. A record is named by its seq, which is its place in the trace.
type Run struct {
	*Kernel
	*fields.View

	Request *messages.RunRequested
	Outcome messages.Outcome
	Console string
	Trace   trace.Trace
	Locks   *lockset.Sets
	// The trace of a workload's window begins with this many records of earlier ones.
	Recalled int
	// mkfs made the image, and only the program's calls can have harmed it.
	SoundImage bool
	// What came of judging its results and its files, if that was done.
	Inspected *messages.Inspected

	contexts      contexts
	before, after map[int]uint64      // by the seq of the access or the hold
	changed       map[trace.PC]uint64 // the bits that a site's writes change
	derived       memo
}

// Index takes a trace that is valid or empty. If nothing else is known of its run, finished may be nil.
func (k *Kernel) Index(finished *messages.RunFinished, t trace.Trace) *Run {
	locks := lockset.NewTracker(t)
	run := &Run{
		Kernel: k, View: k.namer.NewView(t), Trace: t, Locks: locks.Sets(), contexts: newContexts(t),
		Request: finished.GetRequest(), Outcome: finished.GetOutcome(), Console: finished.GetConsole(),
		Recalled: int(finished.GetWindow().GetRecalled()), SoundImage: finished.GetSoundImage(),
		Inspected: finished.GetInspected(),

		before: map[int]uint64{}, after: map[int]uint64{}, changed: map[trace.PC]uint64{}, derived: memo{},
	}
	for seq := range t {
		r := &t[seq]
		locks.Add(seq, r)
		run.Add(seq, r)
		run.contexts.add(seq, r)
		run.addValue(r)
	}
	return run
}

func (r *Run) addValue(record *trace.Record) {
	switch record.Kind {
	case trace.Before:
		r.before[int(record.Size)] = uint64(record.Addr)
	case trace.After:
		r.after[int(record.Size)] = uint64(record.Addr)
	case trace.Changed:
		r.changed[record.PC] |= uint64(record.Addr)
	default:
	}
}

// Before returns the value that an access found. The guest records that only at a collision, and else it is nil.
func (r *Run) Before(seq int) *uint64 { return r.value(r.before, seq) }

// After is Before for the value that a write left.
func (r *Run) After(seq int) *uint64 { return r.value(r.after, seq) }

func (r *Run) value(values map[int]uint64, seq int) *uint64 {
	if value, known := values[seq]; known && r.Trace[seq].Size <= 8 {
		return &value
	}
	return nil
}

// ChangedBits returns those that any write at a site changed in this run.
func (r *Run) ChangedBits(pc trace.PC) (bits uint64, known bool) {
	bits, known = r.changed[pc]
	return bits, known
}

// LastBefore returns the seq of the last record before end that matches, or -1.
func (r *Run) LastBefore(end int, matches func(*trace.Record) bool) int {
	seq := end - 1
	for seq >= 0 && !matches(&r.Trace[seq]) {
		seq--
	}
	return seq
}
