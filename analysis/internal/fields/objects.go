package fields

import (
	"iter"

	"github.com/fsrace/fsrace/messages/trace"
)

const pageSize = 4096

// None stands for a record that a trace does not have.
const None = -1

// An Object is one allocation. Memory that was allocated before the trace began
// has no known bounds, and is an Object for each page.
type Object struct {
	Start       trace.Addr
	Size        uint32   // 0 if not known
	Alloc, Free int      // seqs, or None
	site        trace.PC // that allocated it
	last        int32    // the last record that touches it
}

// objects knows the object that each access or lock of a trace lies in.
type objects struct {
	all      []Object // from 1, in the order of their allocation
	owner    []int32  // by seq
	previous []int32  // by seq: the record before it that touches the same object

	words, pages trace.Shadow[int32]
	stacks       map[trace.Addr]bool // by address over size
	lastStack    trace.Addr
}

func newObjects(t trace.Trace) *objects {
	return &objects{
		all: []Object{{Alloc: None, Free: None, last: None}}, stacks: map[trace.Addr]bool{},
		owner: make([]int32, len(t)), previous: make([]int32, len(t)),
	}
}

func (o *objects) follow(seq int, r *trace.Record) {
	switch r.Kind {
	case trace.Access, trace.Hold, trace.Lock, trace.SeqBegin:
		id := o.at(r.Addr)
		o.owner[seq] = id
		o.previous[seq] = o.all[id].last
		o.all[id].last = int32(seq)
	case trace.Alloc:
		o.allocate(seq, r)
	case trace.Call:
		if stack := r.Addr / trace.StackSize; stack != o.lastStack {
			o.stacks[stack] = true
			o.lastStack = stack
		}
	case trace.Free:
		if object := &o.all[o.at(r.Addr)]; object.Start == r.Addr && object.Free == None {
			object.Free = seq
		}
	default:
	}
}

// page gives each page a word of the shadow.
func (o *objects) page(addr trace.Addr) *int32 { return o.pages.At(addr / pageSize * 8) }

func (o *objects) add(object Object) int32 {
	object.Free, object.last = None, None
	o.all = append(o.all, object)
	return int32(len(o.all) - 1)
}

func (o *objects) allocate(seq int, r *trace.Record) {
	id := o.add(Object{Start: r.Addr, Size: r.Size, Alloc: seq, site: r.PC})
	if r.Addr%pageSize == 0 && r.Size%pageSize == 0 {
		for offset := trace.Addr(0); offset < trace.Addr(r.Size); offset += pageSize {
			*o.page(r.Addr + offset) = id
		}
		return
	}
	for word := range r.Words() {
		*o.words.At(word) = id
	}
}

// at returns the later of the page and the small object that were allocated at an address.
func (o *objects) at(addr trace.Addr) int32 {
	word, page := *o.words.At(addr), o.page(addr)
	if *page == 0 && word == 0 {
		*page = o.add(Object{Start: addr &^ (pageSize - 1), Alloc: None})
	}
	if word > *page || word != 0 && o.all[*page].Alloc == None {
		return word
	}
	return *page
}

// touches yields the records that touch an object, the last first.
func (o *objects) touches(id int32) iter.Seq[int] {
	return func(yield func(int) bool) {
		for seq := o.all[id].last; seq != None; seq = o.previous[seq] {
			if !yield(int(seq)) {
				return
			}
		}
	}
}

// No struct on a stack is larger, since the compiler warns of such frames.
const maxFrame = 2048

// onStack reports whether an access is to a stack, and not to memory that was one at another time.
func (o *objects) onStack(seq int, addr trace.Addr) bool {
	size := o.all[o.owner[seq]].Size
	return (size == 0 || size == trace.StackSize) && o.stacks[addr/trace.StackSize]
}

// frameTouches yields the accesses near one to a stack, for as long as its frame lives.
func frameTouches(t trace.Trace, seq int) iter.Seq[int] {
	addr := t[seq].Addr
	return func(yield func(int) bool) {
		for _, direction := range []int{-1, +1} {
			for at := seq; at >= 0 && at < len(t); at += direction {
				r := &t[at]
				if r.Kind == trace.Call && r.Addr/trace.StackSize == addr/trace.StackSize && r.Addr > addr {
					break
				}
				if r.Kind == trace.Access && r.Addr+maxFrame-addr < 2*maxFrame && !yield(at) {
					return
				}
			}
		}
	}
}
