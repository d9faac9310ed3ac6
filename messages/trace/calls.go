package trace

// NoCall stands for the mount, the unmount, and what runs meanwhile.
const NoCall = 1<<32 - 1

// Calls follows a valid trace, and knows which of the program's calls a context
// works for. Its zero value has seen no record.
type Calls struct {
	inside  map[ContextID]uint32
	latest  uint32
	started bool
}

// Apply takes in one record, of any kind.
func (c *Calls) Apply(r *Record) {
	switch {
	case r.Kind != Syscall:
	case r.Size >= Mount:
		*c = Calls{}
	case !c.started:
		c.inside = map[ContextID]uint32{}
		fallthrough
	default:
		c.inside[r.Context] = r.Size
		c.latest = r.Size
		c.started = true
	}
}

// Of returns a context's call. The background is taken to work for the one that began last.
func (c *Calls) Of(context ContextID) uint32 {
	if call, inside := c.inside[context]; inside {
		return call
	} else if c.started {
		return c.latest
	}
	return NoCall
}
