// Package order computes happens-before with vector clocks.
//
// Locks are no part of it. Who takes a lock first is chance, and leaving that
// out is what lets one run predict the races of other interleavings.
//
// Beside it runs a wider order, influence: a read comes after the write whose
// value it gets. Two accesses in that order may have to stay in it, or may not.
package order

import (
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// An Order knows what comes before each context, as of the last record applied.
// Its zero value is ready for the first record of a valid trace.
type Order struct {
	contexts []context
	slots    Slot
	retired  []Epoch // the last access in each slot that is free
	channels trace.Shadow[*keyed]
	owners   map[key]trace.ContextID // of bit locks
}

// A key names a channel: an address, or one bit lock at that address.
type key struct {
	addr trace.Addr
	bit  uint32 // one more than the bit's number
}

// keyed is a list of the channels within one word.
type keyed struct {
	channel
	key  key
	next *keyed
}

// Access returns the point of an access, which must be the record after the last applied.
func (o *Order) Access(seq int, id trace.ContextID) Point {
	c := o.context(id)
	if c.Slot == noSlot {
		c.Slot = o.slotFor(c)
	}
	c.Time = TimeOf(seq)
	c.rcuAccessed = c.rcuDepth > 0
	return c.Point
}

// Now returns the point that a context has come to.
func (o *Order) Now(id trace.ContextID) Point { return o.context(id).Point }

// Synchronise puts a context after a point.
func (o *Order) Synchronise(id trace.ContextID, p Point) {
	if c := o.context(id); !c.Follows(p.Epoch) {
		c.past = new(slices.Clone(*c.past).absorb(*p.past).raise(p.Slot, stamp{p.Time, p.Time}))
	}
}

// Influence puts a context after a point in the wider order only.
func (o *Order) Influence(id trace.ContextID, p Point) {
	if c := o.context(id); !c.InfluencedBy(p.Epoch) {
		c.past = new(slices.Clone(*c.past).absorbInfluence(*p.past).raise(p.Slot, stamp{influenced: p.Time}))
	}
}

// slotFor reuses the slot of an ended context whose accesses all come before c.
func (o *Order) slotFor(c *context) Slot {
	for i, last := range o.retired {
		if c.Follows(last) {
			o.retired = slices.Delete(o.retired, i, i+1)
			return last.Slot
		}
	}
	o.slots++
	return o.slots - 1
}

func (o *Order) context(id trace.ContextID) *context {
	for int(id) >= len(o.contexts) {
		o.contexts = append(o.contexts, unborn)
	}
	return &o.contexts[id]
}

// Apply takes in one record that is not an access.
func (o *Order) Apply(r *trace.Record) {
	c := o.context(r.Context)
	switch {
	case r.Kind == trace.Release:
		o.release(c, key{addr: r.Addr})
	case r.Kind == trace.Acquire, r.Kind == trace.Begin:
		o.acquire(c, key{addr: r.Addr}, r.Family() == trace.WakeUp)
	case r.Kind == trace.End:
		o.release(c, key{addr: r.Addr})
		o.retire(c)
	case r.Kind == trace.Alloc:
		o.channels.Forget(*r)
	case r.Kind == trace.Lock && r.Flags.Has(trace.RCULock):
		c.rcuDepth++
	case r.Kind == trace.Unlock && r.Flags.Has(trace.RCULock):
		o.endReadSection(c, r)
	case r.Kind == trace.Lock && r.Flags.Has(trace.BitLock):
		o.lockBit(c, r)
	case r.Kind == trace.Unlock && r.Flags.Has(trace.BitLock):
		o.unlockBit(c, r)
	}
}

// endReadSection releases to every later grace period, if the section made an
// access. The scheduler has sections that make none at every sleep, and they
// would put all that a task ever did before each callback.
func (o *Order) endReadSection(c *context, r *trace.Record) {
	c.rcuDepth = max(0, c.rcuDepth-1)
	if c.rcuDepth == 0 && c.rcuAccessed {
		c.rcuAccessed = false
		o.release(c, key{addr: r.Addr})
	}
}

func (o *Order) retire(c *context) {
	if c.Slot != noSlot {
		o.retired = append(o.retired, c.Epoch)
	}
	*c = unborn
}

func (o *Order) lockBit(c *context, r *trace.Record) {
	if o.owners == nil {
		o.owners = map[key]trace.ContextID{}
	}
	o.owners[key{r.Addr, r.Size + 1}] = r.Context
	o.acquire(c, key{r.Addr, r.Size + 1}, false)
}

// unlockBit orders those who wait for the bit to clear. If the lock was handed
// over, as to the completion of I/O, no lockset covers what the unlocker did,
// and so it orders later holders too.
func (o *Order) unlockBit(c *context, r *trace.Record) {
	o.release(c, key{addr: r.Addr})
	lock := key{r.Addr, r.Size + 1}
	if o.owners[lock] != r.Context {
		o.release(c, lock)
	}
	delete(o.owners, lock)
}

func (o *Order) release(c *context, k key) {
	if k.addr == 0 {
		return
	}
	ch := o.find(k)
	if ch == nil {
		head := o.channels.At(k.addr)
		*head = &keyed{key: k, next: *head}
		ch = &(*head).channel
	}
	ch.release(c.Point)
}

// acquire can use the channel up. A wake-up is for one sleep: a worker's later
// items do not come after all that ever woke the worker.
func (o *Order) acquire(c *context, k key, useUp bool) {
	if ch := o.find(k); ch != nil {
		c.acquire(ch.clock)
		if useUp {
			*ch = channel{}
		}
	}
}

func (o *Order) find(k key) *channel {
	for at := *o.channels.At(k.addr); at != nil; at = at.next {
		if at.key == k {
			return &at.channel
		}
	}
	return nil
}
