package index

import (
	"encoding/binary"
	"iter"
	"strings"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

const noCaller = -1

// contexts knows who made each record, and from where.
type contexts struct {
	byID   []context
	caller []int32 // by seq: the innermost Call record that is open at it
}

type context struct {
	open    []int32 // its Call records that may not have returned, the outermost first
	changes []int32 // its Begin, Name, Syscall and Return records
}

func newContexts(t trace.Trace) contexts { return contexts{caller: make([]int32, len(t))} }

func (cs *contexts) add(seq int, r *trace.Record) {
	for int(r.Context) >= len(cs.byID) {
		cs.byID = append(cs.byID, context{})
	}
	c := &cs.byID[r.Context]
	depth := min(int(r.Depth), len(c.open))
	cs.caller[seq] = noCaller
	if depth > 0 {
		cs.caller[seq] = c.open[depth-1]
	}
	switch r.Kind {
	case trace.Call:
		c.open = append(c.open[:depth], int32(seq))
	case trace.Begin, trace.Name, trace.Syscall, trace.Return:
		c.changes = append(c.changes, int32(seq))
	default:
	}
}

// Callers yields the Call records that are open at a record, the innermost first.
func (r *Run) Callers(seq int) iter.Seq[*trace.Record] {
	return func(yield func(*trace.Record) bool) {
		for call := r.contexts.caller[seq]; call != noCaller; call = r.contexts.caller[call] {
			if !yield(&r.Trace[call]) {
				return
			}
		}
	}
}

// Stack returns the frames at a record, the innermost first. They are the caller's own.
func (r *Run) Stack(seq int) []*messages.Frame {
	stack := r.Sites.Frames(uint32(r.Trace[seq].PC))
	for call := range r.Callers(seq) {
		// Code outside the scope records no calls. Where it came between, the
		// function that called it is known, but not the line.
		if callee := r.Sites.Frames(call.Size); len(callee) > 0 && len(stack) > 0 {
			if entered := callee[len(callee)-1]; entered.Function != stack[len(stack)-1].Function {
				stack = append(stack, &messages.Frame{Function: entered.Function, File: entered.File})
			}
		}
		stack = append(stack, r.Sites.Frames(uint32(call.PC))...)
	}
	return stack
}

// Context describes the context of a record, as it was then.
func (r *Run) Context(seq int) *messages.Context {
	const nameSize = 16
	var begin trace.Record
	var name []byte
	var call *uint32
	for _, change := range r.contexts.byID[r.Trace[seq].Context].changes {
		if int(change) > seq {
			break
		}
		switch record := r.Trace[change]; record.Kind {
		case trace.Begin:
			begin = record
		case trace.Name:
			if len(name) == nameSize { // it has started another program
				name = nil
			}
			name = binary.LittleEndian.AppendUint64(name, uint64(record.Addr))
		case trace.Syscall:
			call = new(record.Size)
		default:
			call = nil
		}
	}
	text, _, _ := strings.Cut(string(name), "\x00")
	if begin.PC != 0 {
		text = r.Sites.Function(uint32(begin.PC) + 1) // an entry point, not a return address
	}
	return &messages.Context{
		Id: uint32(begin.Context), Kind: begin.Family().String(), Name: strings.ToValidUTF8(text, "?"),
		Call: call, Pid: begin.Size,
	}
}
