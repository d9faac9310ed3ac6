package analysis

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// The words of an interleaving for what fsrace itself does.
const (
	parked        = "is parked"
	requestParked = "submits a request, which is parked at the disk"
	held          = "is held"
)

// addParks tells harm's report of the order that was forced: where a context was stopped, and which calls ran meanwhile.
func addParks(run *index.Run, f *messages.Finding) {
	const fewHolds = 4
	isOurs := func(m *messages.Moment) bool { return m.Text == parked || m.Text == requestParked || m.Text == held }
	if f.Breach.GetUnforced() || slices.ContainsFunc(f.Interleaving, isOurs) {
		return
	}
	add := func(seq int, text string, frame *messages.Frame) {
		moment := &messages.Moment{Context: run.Context(seq), Text: text, Frame: frame, Seq: uint32(seq)}
		f.Interleaving = append(f.Interleaving, moment)
	}
	for _, park := range run.Parks() {
		stack, end := run.Stack(park), run.Trace.Resumes(park)
		begins, ends := parked, "goes on"
		if run.Trace[park].ParksRequest() {
			begins, ends = requestParked, "completes that request"
		}
		f.Backtraces = append(f.Backtraces, &messages.Backtrace{Heading: "Parked", Frames: stack})
		add(park, begins, messages.CallerFrame(stack))
		for seq := park; seq < end; seq++ {
			switch run.Trace[seq].Kind {
			case trace.Syscall:
				add(seq, "begins", nil)
			case trace.Return:
				add(run.LastBefore(seq, func(r *trace.Record) bool { return r.Context == run.Trace[seq].Context }),
					"returns", nil)
			default:
			}
		}
		if end < len(run.Trace) {
			add(end, ends+lingering(run, park), nil)
		}
	}
	// A run that confirms races has many holds, which are mostly beside the point.
	if len(run.Request.GetSchedule().GetHolds()) <= fewHolds {
		for seq := range run.Trace {
			if run.Trace[seq].Kind == trace.Hold {
				add(seq, held, messages.CallerFrame(run.Stack(seq)))
			}
		}
	}
	slices.SortStableFunc(f.Interleaving, func(a, b *messages.Moment) int { return cmp.Compare(a.Seq, b.Seq) })
	// The calls of a second park may come within the first too.
	f.Interleaving = slices.CompactFunc(f.Interleaving, func(a, b *messages.Moment) bool {
		return a.Seq == b.Seq && a.Text == b.Text
	})
}

// lingering tells of a park that outlasts its intruders. The harm may need the commit or the writeback that comes then.
func lingering(run *index.Run, park int) string {
	parks, i := run.Request.GetSchedule().Parks(), int(run.Trace[park].Size)
	if i >= len(parks) || parks[i].PatienceUs == 0 {
		return ""
	}
	return fmt.Sprintf(", after up to %v for the kernel's timers", time.Duration(parks[i].PatienceUs)*time.Microsecond)
}
