// Package explain replays a trace to describe some of its accesses: who made
// them, from where, and under which locks.
package explain

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Sides describes the accesses at the given seqs of a valid trace.
func Sides(t trace.Trace, sites *messages.SiteTable, seqs []int) map[int]*messages.Side {
	if len(seqs) == 0 {
		return nil
	}
	e := explainer{sites: sites, locks: lockset.NewTracker(t), contexts: map[trace.ContextID]*context{}, visits: map[trace.PC]uint32{}}
	seqs = slices.Compact(slices.Sorted(slices.Values(seqs)))
	for _, seq := range seqs {
		e.visits[t[seq].PC] = 0
	}
	sides := map[int]*messages.Side{}
	for seq := 0; len(seqs) > 0; seq++ {
		if seq == seqs[0] {
			sides[seq], seqs = e.side(seq, t[seq]), seqs[1:]
		}
		e.apply(seq, t[seq])
	}
	return sides
}

type explainer struct {
	sites    *messages.SiteTable
	locks    *lockset.Tracker
	contexts map[trace.ContextID]*context
	visits   map[trace.PC]uint32 // of the sites to describe
}

type context struct {
	begin   trace.Record
	name    []byte
	call    *uint32
	callers []trace.Record
	taken   map[lockset.Lock]trace.Record
}

func (e *explainer) apply(seq int, r trace.Record) {
	e.locks.Apply(seq, r)
	c := e.contexts[r.Context]
	switch r.Kind {
	case trace.Access:
		if visits, counted := e.visits[r.PC]; counted {
			e.visits[r.PC] = visits + 1
		}
	case trace.Begin:
		e.contexts[r.Context] = &context{begin: r, taken: map[lockset.Lock]trace.Record{}}
	case trace.Name:
		c.name = binary.LittleEndian.AppendUint64(c.name, uint64(r.Addr))
	case trace.Call:
		c.callers = append(c.callersOf(r), r)
	case trace.Lock, trace.SeqBegin:
		c.taken[lockset.LockOf(r)] = r
	case trace.Syscall:
		c.call = new(r.Size)
	case trace.Return:
		c.call = nil
	default:
	}
}

// callersOf returns the calls that are still open at a record.
func (c *context) callersOf(r trace.Record) []trace.Record {
	return c.callers[:min(int(r.Depth), len(c.callers))]
}

func (e *explainer) side(seq int, r trace.Record) *messages.Side {
	c := e.contexts[r.Context]
	side := &messages.Side{
		Pc: uint32(r.PC), Visit: e.visits[r.PC], Seq: uint32(seq), Address: uint64(r.Addr), Size: r.Size, Flags: uint32(r.Flags),
		Context: e.describe(c), Stack: e.stack(c, r),
	}
	for held := range e.locks.Of(r.Context).All() {
		side.Locks = slices.Insert(side.Locks, 0, e.lock(held, c.taken[held.Lock]))
	}
	return side
}

func (e *explainer) describe(c *context) *messages.Context {
	name, _, _ := strings.Cut(string(c.name), "\x00")
	if c.begin.PC != 0 {
		name = e.sites.Function(uint32(c.begin.PC) + 1) // an entry point, not a return address
	}
	return &messages.Context{Id: uint32(c.begin.Context), Kind: c.begin.Family().String(), Name: strings.ToValidUTF8(name, "?"), Call: c.call}
}

func (e *explainer) stack(c *context, r trace.Record) []*messages.Frame {
	stack := e.sites.Frames(uint32(r.PC))
	for _, call := range slices.Backward(c.callersOf(r)) {
		// Code outside the scope records no calls. Where it came between, the
		// function that called it is known, but not the line.
		if callee := e.sites.Frames(uint32(call.Addr)); len(callee) > 0 && len(stack) > 0 {
			if entered := callee[len(callee)-1]; entered.Function != stack[len(stack)-1].Function {
				stack = append(stack, &messages.Frame{Function: entered.Function, File: entered.File})
			}
		}
		stack = append(stack, e.sites.Frames(uint32(call.PC))...)
	}
	// Only the access's own lines are shown, and races are kept for good.
	for _, frame := range stack[min(len(e.sites.Frames(uint32(r.PC))), len(stack)):] {
		frame.Text = ""
	}
	return stack
}

func (e *explainer) lock(held lockset.Held, taken trace.Record) *messages.HeldLock {
	lock := &messages.HeldLock{Shared: held.Shared}
	// The frame that took the lock, and not spin_lock or its like, inlined there.
	frames := e.sites.Frames(uint32(taken.PC))
	if i := slices.IndexFunc(frames, func(f *messages.Frame) bool { return !strings.HasPrefix(f.File, "include/") }); i >= 0 {
		lock.TakenAt = &messages.Frame{Function: frames[i].Function, File: frames[i].File, Line: frames[i].Line}
	}
	switch held.Kind {
	case trace.BitLock:
		lock.Name = fmt.Sprintf("bit %d of %#x", held.Bit, held.Addr)
	case trace.SeqLock:
		lock.Name = fmt.Sprintf("sequence count %#x", held.Addr)
	default:
		if lock.Name = strings.TrimPrefix(e.sites.Text(taken.Size), "&"); lock.Name == "" {
			lock.Name = fmt.Sprintf("lock %#x", held.Addr)
		}
	}
	return lock
}
