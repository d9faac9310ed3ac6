package trace

import (
	"cmp"
	"maps"
	"slices"
)

// WindowRecords is how many records of a workload make one trace.
const WindowRecords = 1 << 20

const pageSize = 4096

// A Past is what is still in force of the records that have gone by: contexts, their
// calls, locks and sleeps, and objects. It grows with the guest's memory, and not with time.
// Its zero value has seen no record.
type Past struct {
	Records  uint32
	contexts map[ContextID]*pastContext
	owners   map[bit]*pastContext
	objects  map[Addr]allocation
	changed  map[PC]Record
}

type pastContext struct {
	opening []Record // its Begin and its name
	syscall []Record // at most one
	calls   []Record
	locks   []Record
	last    Record
	touches []Record // the last few pairs, while they are near
	sleep   []Record // at most one
	slept   uint32   // the seq of its last Sleep
	seen    uint32   // in Past.Records
	over    bool     // it has no End, but may make no more records
}

type bit struct {
	word   Addr
	number uint32
}

type allocation struct {
	Record
	seq uint32
}

// Add takes in the next records, valid or not.
func (p *Past) Add(t Trace) {
	if p.contexts == nil {
		*p = Past{
			contexts: map[ContextID]*pastContext{},
			owners:   map[bit]*pastContext{},
			objects:  map[Addr]allocation{},
			changed:  map[PC]Record{},
		}
	}
	var c *pastContext
	var id ContextID
	for i := range t {
		if r := &t[i]; c == nil || r.Context != id {
			c = p.context(r.Context)
			id = r.Context
		}
		if len(c.sleep) > 0 && t[i].Ends(c.sleep[0]) {
			c.sleep = c.sleep[:0]
		}
		if t[i].Kind != Access {
			c.noteTouch(t[i])
			p.apply(c, t[i], p.Records+uint32(i))
		}
	}
	maps.DeleteFunc(p.contexts, func(_ ContextID, c *pastContext) bool { return c.over && c.seen != p.Records })
	p.Records += uint32(len(t))
}

func (p *Past) context(id ContextID) *pastContext {
	c := p.contexts[id]
	if c == nil {
		c = &pastContext{opening: []Record{{Kind: Begin, Flags: Flags(Interrupt), Context: id}}, over: true}
		p.contexts[id] = c
	}
	c.seen = p.Records
	return c
}

func (p *Past) apply(c *pastContext, r Record, seq uint32) {
	const nameRecords = 2
	switch r.Kind {
	case Begin:
		c.opening[0] = r
		c.over = r.Family() == Interrupt
	case End:
		delete(p.contexts, r.Context)
	case Release: // a task releases itself as it exits
		c.over = c.over || r.Family() == Task && r.Addr == c.opening[0].Addr
	case Name:
		if len(c.opening) > nameRecords {
			c.opening = c.opening[:1]
		}
		c.opening = append(c.opening, r)
	case Syscall:
		c.syscall = []Record{r}
	case Return:
		c.syscall = nil
	case Call:
		c.calls = append(c.calls[:min(int(r.Depth), len(c.calls))], r)
	case Lock, Unlock, Downgrade:
		p.lock(c, r)
	case Sleep:
		c.sleep, c.slept = append(c.sleep[:0], r), seq
	case Alloc:
		p.objects[r.Addr] = allocation{r, seq}
	case Free:
		delete(p.objects, r.Addr)
	case Changed:
		r.Addr |= p.changed[r.PC].Addr
		p.changed[r.PC] = r
	default:
	}
}

// noteTouch keeps what lockdep was told of the context's next wait, until it leaves the caller that told it.
func (c *pastContext) noteTouch(r Record) {
	const kept = 4 // the flush of a work item touches two locks
	if n := len(c.touches); n > 0 && r.Depth < c.touches[n-1].Depth {
		c.touches = c.touches[:0]
	}
	if c.last.Touches(r) {
		c.touches = append(c.touches, c.last, r)
		c.touches = slices.Delete(c.touches, 0, max(0, len(c.touches)-kept))
	}
	c.last = r
}

// lock takes a bit lock from whoever has it, since the completion of an I/O often drops one.
func (p *Past) lock(c *pastContext, r Record) {
	const mostHeld = 512
	holder := c
	isBit := r.Flags.Has(BitLock)
	if key := (bit{r.Addr, r.Size}); isBit {
		holder = cmp.Or(p.owners[key], c)
		delete(p.owners, key)
		if r.Kind == Lock {
			p.owners[key] = c
		}
	}
	for i, held := range slices.Backward(holder.locks) {
		same := held.Addr == r.Addr && held.Flags&LockKinds == r.Flags&LockKinds && (!isBit || held.Size == r.Size)
		if same && (r.Kind != Lock || isBit) {
			holder.locks = slices.Delete(holder.locks, i, i+1)
			break
		}
	}
	if r.Kind == Downgrade {
		r.Kind = Lock
		r.Flags |= Shared
	}
	if r.Kind == Lock && len(c.locks) < mostHeld {
		c.locks = append(c.locks, r)
	}
}

// Resume makes a trace of the next records. It starts with those of the past that they
// rely on, of which it returns the number. It has no access of the past, so it can show
// no race with one, and needs none of the past's ordering.
func (p *Past) Resume(next Trace) (t Trace, recalled int) {
	if p.Records == 0 {
		return next, 0
	}
	// The first context stands for all that allocated, so that none seems to be initialising.
	const allocator = ContextID(1)
	t = append(make(Trace, 0, len(next)+len(next)/8), Record{Kind: Begin, Flags: Flags(Task), Context: allocator})
	numbers := map[ContextID]ContextID{}
	pages := map[Addr]bool{}
	var last Record
	for _, r := range next {
		if r.Context != last.Context && numbers[r.Context] == 0 {
			numbers[r.Context] = allocator + 1 + ContextID(len(numbers))
			if r.Kind != Begin {
				t = p.recall(t, r.Context, numbers[r.Context])
			}
		}
		if r.Addr/pageSize != last.Addr/pageSize {
			pages[r.Addr/pageSize] = true
		}
		last = r
	}
	for _, id := range p.waitersAndHolders() {
		if numbers[id] == 0 {
			numbers[id] = allocator + 1 + ContextID(len(numbers))
			t = p.recall(t, id, numbers[id])
		}
	}
	changed := slices.SortedFunc(maps.Values(p.changed), func(a, b Record) int { return cmp.Compare(a.PC, b.PC) })
	for _, r := range slices.Concat(p.objectsIn(pages), changed) {
		r.Context = allocator
		r.Depth = 0
		t = append(t, r)
	}
	recalled = len(t)
	for _, r := range next {
		r.Context = numbers[r.Context]
		if r.Kind == Before || r.Kind == After {
			r.Size = max(r.Size, p.Records-1) - p.Records + uint32(recalled)
		}
		t = append(t, r)
	}
	return t, recalled
}

// waitersAndHolders returns the contexts that a deadlock may involve though they make no more
// records, in the order in which they last went to sleep.
func (p *Past) waitersAndHolders() (ids []ContextID) {
	for id, c := range p.contexts {
		if !c.over && len(c.sleep)+len(c.locks) > 0 {
			ids = append(ids, id)
		}
	}
	slices.SortFunc(ids, func(a, b ContextID) int {
		return cmp.Or(cmp.Compare(p.contexts[a].slept, p.contexts[b].slept), cmp.Compare(a, b))
	})
	return ids
}

func (p *Past) recall(t Trace, id, as ContextID) Trace {
	c := cmp.Or(p.contexts[id], &pastContext{opening: []Record{{Kind: Begin, Flags: Flags(Interrupt)}}})
	for _, r := range slices.Concat(c.opening, c.syscall, c.calls, c.locks, c.touches, c.sleep) {
		r.Context = as
		t = append(t, r)
	}
	return t
}

// objectsIn returns the allocations that reach into some pages, the oldest first.
func (p *Past) objectsIn(pages map[Addr]bool) (records []Record) {
	var found []allocation
	for _, a := range p.objects {
		for page := a.Addr / pageSize; page*pageSize < a.Addr+Addr(min(a.Size, maxSpan)); page++ {
			if pages[page] {
				found = append(found, a)
				break
			}
		}
	}
	slices.SortFunc(found, func(a, b allocation) int { return cmp.Compare(a.seq, b.seq) })
	for _, a := range found {
		records = append(records, a.Record)
	}
	return records
}
