package order

import "slices"

// A Time is one more than a record's seq, so that 0 comes before everything.
type Time uint32

// TimeOf returns the time of a record.
func TimeOf(seq int) Time { return Time(seq + 1) }

// Seq is the inverse of TimeOf.
func (t Time) Seq() int { return int(t) - 1 }

// A Slot is a column of the vector clocks. Contexts that follow one another
// can share one, which keeps clocks narrow in spite of thousands of callbacks.
type Slot int32

const noSlot Slot = -1

// A stamp is the latest time in one slot that is known to come before.
type stamp struct {
	synchronised Time // by the kernel's synchronisation
	influenced   Time // by that, or through values that were written and then read
}

func (s stamp) join(other stamp) stamp {
	return stamp{max(s.synchronised, other.synchronised), max(s.influenced, other.influenced)}
}

// A clock has a stamp for each slot. A context's clock is never changed, only
// replaced, so a Point can share it.
type clock []stamp

func (c clock) at(slot Slot) stamp {
	if int(slot) < len(c) {
		return c[slot]
	}
	return stamp{}
}

func (c clock) covers(other clock) bool {
	for slot, s := range other {
		if own := c.at(Slot(slot)); own.join(s) != own {
			return false
		}
	}
	return true
}

// raise and absorb change c in place, and return it, grown if need be.
func (c clock) raise(slot Slot, s stamp) clock {
	c = c.widen(int(slot) + 1)
	c[slot] = c[slot].join(s)
	return c
}

func (c clock) absorb(other clock) clock {
	c = c.widen(len(other))
	for slot, s := range other {
		c[slot] = c[slot].join(s)
	}
	return c
}

func (c clock) absorbInfluence(other clock) clock {
	c = c.widen(len(other))
	for slot, s := range other {
		c[slot].influenced = max(c[slot].influenced, s.influenced)
	}
	return c
}

func (c clock) widen(slots int) clock {
	if slots <= len(c) {
		return c
	}
	return append(c, make(clock, slots-len(c))...)
}

// An Epoch is a moment in one context.
type Epoch struct {
	Slot Slot
	Time Time
}

// A Point is an Epoch with all that comes before it.
type Point struct {
	Epoch
	past *clock
}

// Follows reports whether an access happens before p. Every point follows a context that has made none.
func (p Point) Follows(e Epoch) bool {
	return e.Slot == p.Slot || e.Slot == noSlot || e.Time <= p.past.at(e.Slot).synchronised
}

// InfluencedBy is Follows in the wider order.
func (p Point) InfluencedBy(e Epoch) bool {
	return e.Slot == p.Slot || e.Time <= p.past.at(e.Slot).influenced
}

// A channel gathers the points that were released to one key.
type channel struct {
	clock    clock
	absorbed *clock // the last past that went in: the next is usually the same
}

func (ch *channel) release(p Point) {
	if ch.absorbed != p.past {
		ch.clock = ch.clock.absorb(*p.past)
		ch.absorbed = p.past
	}
	if p.Slot != noSlot {
		ch.clock = ch.clock.raise(p.Slot, stamp{p.Time, p.Time})
	}
}

// A context is a Point that moves.
type context struct {
	Point
	rcuDepth    int
	rcuAccessed bool // within the read section that it is in
}

var unborn = context{Point: Point{Epoch{Slot: noSlot}, new(clock)}}

func (c *context) acquire(other clock) {
	if !c.past.covers(other) {
		c.past = new(slices.Clone(*c.past).absorb(other))
	}
}
