// Package explain replays a trace to describe its races: who made each access,
// from where and under which locks, and how the two came to meet.
package explain

import (
	"encoding/binary"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A Case is a race that is to be described, and its scene.
type Case struct {
	scene.Scene
	Race *messages.Race
}

// Describe fills in the races of a run.
func Describe(run *scene.Run, cases []Case) {
	var seqs, counted []int
	causes, gated := map[int][]int{}, make([][]int, len(cases))
	for i, c := range cases {
		seqs = append(seqs, c.First, c.Second)
		if c.Collided() {
			causes[c.First], causes[c.Second] = causesOf(run.Trace, c.First), causesOf(run.Trace, c.Second)
			seqs = slices.Concat(seqs, causes[c.First], causes[c.Second], []int{max(0, run.Object(c.Second).Alloc)})
		} else {
			gated[i] = gates(run, c.Scene)
		}
		counted = append(append(counted, c.First, c.Second), gated[i]...)
	}
	e := explainer{run, replay(run, seqs), VisitsTo(run.Trace, counted)}
	for i, c := range cases {
		race := c.Race
		race.First, race.Second, race.Declaration = e.side(c.A), e.side(c.B), c.Field().Member.GetDeclaration()
		if c.Collided() {
			race.First.Causes, race.Second.Causes = e.causes(causes[c.First]), e.causes(causes[c.Second])
			race.Allocation, race.Steps = e.allocation(c.Scene), e.steps(c.Scene)
		} else {
			race.Blocked = blocked(run, c.Scene)
		}
		for _, gate := range gated[i] {
			pc := run.Trace[gate].PC
			race.Gates = append(race.Gates, &messages.Gate{Pc: uint32(pc), Visit: e.visits.Before(gate, pc), PartnerVisit: e.visits.Before(gate, c.B.PC)})
		}
	}
}

type explainer struct {
	*scene.Run
	moments map[int]moment
	visits  Visits
}

// A moment is the state of a context at one of its records.
type moment struct {
	context
	locks *lockset.Set
	taken []int // the record of each of those locks, the first taken first
}

type context struct {
	begin   trace.Record
	name    []byte
	call    *uint32
	callers []trace.Record
}

// replay returns the moments at some seqs.
func replay(run *scene.Run, seqs []int) map[int]moment {
	if len(seqs) == 0 {
		return nil
	}
	t := run.Trace
	seqs = slices.Compact(slices.Sorted(slices.Values(seqs)))
	moments := map[int]moment{}
	var contexts []context
	for seq := 0; len(seqs) > 0; seq++ {
		r := &t[seq]
		if r.Kind == trace.Begin {
			contexts = append(contexts, make([]context, max(0, int(r.Context)+1-len(contexts)))...)
			contexts[r.Context].begin = *r
		}
		if seq == seqs[0] {
			m := moment{context: contexts[r.Context], locks: run.Locks.At(seq)}
			m.callers = slices.Clone(m.callersOf(r))
			for held := range m.locks.All() {
				m.taken = slices.Insert(m.taken, 0, takenAt(t, seq, held.Lock))
			}
			moments[seq], seqs = m, seqs[1:]
		}
		if r.Kind != trace.Access {
			contexts[r.Context].apply(r)
		}
	}
	return moments
}

// takenAt returns the record at which the context of another last took a lock.
func takenAt(t trace.Trace, seq int, lock lockset.Lock) int {
	return max(0, lastBefore(t, seq, func(r *trace.Record) bool {
		return r.Addr == lock.Addr && r.Context == t[seq].Context && (r.Kind == trace.Lock || r.Kind == trace.SeqBegin) && lockset.LockOf(r) == lock
	}))
}

func (c *context) apply(r *trace.Record) {
	switch r.Kind {
	case trace.Name:
		if len(c.name) == 16 { // it has started another program
			c.name = nil
		}
		c.name = binary.LittleEndian.AppendUint64(c.name, uint64(r.Addr))
	case trace.Call:
		c.callers = append(c.callersOf(r), *r)
	case trace.Syscall:
		c.call = new(r.Size)
	case trace.Return:
		c.call = nil
	default:
	}
}

// callersOf returns the calls that are still open at a record.
func (c *context) callersOf(r *trace.Record) []trace.Record {
	return c.callers[:min(int(r.Depth), len(c.callers))]
}

func (e explainer) side(a scene.Access) *messages.Side {
	m := e.moments[a.Seq]
	side := &messages.Side{
		Pc: uint32(a.PC), Visit: e.visits.Before(a.Seq, a.PC), Seq: uint32(a.Seq), Address: uint64(a.Addr), Size: a.Size, Flags: uint32(a.Flags), Cpu: uint32(a.CPU),
		Context: e.context(a.Seq), Stack: e.stack(a.Seq), Before: a.Before(), After: a.After(),
	}
	for i, held := range slices.Backward(slices.Collect(m.locks.All())) {
		side.Locks = append(side.Locks, e.lock(held, m.taken[len(m.taken)-1-i]))
	}
	// Races are kept for good, so only the lines that a report shows are.
	source, caller := messages.SourceFrame(side.Stack), messages.CallerFrame(side.Stack)
	for _, frame := range side.Stack {
		if frame != source && frame != caller {
			frame.Text = ""
		}
	}
	return side
}

func (e explainer) context(seq int) *messages.Context {
	c := e.moments[seq].context
	name, _, _ := strings.Cut(string(c.name), "\x00")
	if c.begin.PC != 0 {
		name = e.Sites.Function(uint32(c.begin.PC) + 1) // an entry point, not a return address
	}
	return &messages.Context{Id: uint32(c.begin.Context), Kind: c.begin.Family().String(), Name: strings.ToValidUTF8(name, "?"), Call: c.call, Pid: c.begin.Size}
}

func (e explainer) stack(seq int) []*messages.Frame {
	stack := e.Sites.Frames(uint32(e.Trace[seq].PC))
	for _, call := range slices.Backward(e.moments[seq].callers) {
		// Code outside the scope records no calls. Where it came between, the
		// function that called it is known, but not the line.
		if callee := e.Sites.Frames(call.Size); len(callee) > 0 && len(stack) > 0 {
			if entered := callee[len(callee)-1]; entered.Function != stack[len(stack)-1].Function {
				stack = append(stack, &messages.Frame{Function: entered.Function, File: entered.File})
			}
		}
		stack = append(stack, e.Sites.Frames(uint32(call.PC))...)
	}
	return stack
}

func (e explainer) lock(held lockset.Held, taken int) *messages.HeldLock {
	lock := &messages.HeldLock{Name: e.LockName(taken), Shared: held.Shared}
	// The frame that took the lock, and not spin_lock or its like, inlined there.
	frames := e.Sites.Frames(uint32(e.Trace[taken].PC))
	if i := slices.IndexFunc(frames, func(f *messages.Frame) bool { return !strings.HasPrefix(f.File, "include/") }); i >= 0 {
		lock.TakenAt = &messages.Frame{Function: frames[i].Function, File: frames[i].File, Line: frames[i].Line}
	}
	return lock
}
