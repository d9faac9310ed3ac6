package evolve

// A route is how a try comes to its gap. At first it has only the
// calls on the files involved, and may bring those into another state.
type route struct {
	staysPlain bool // the next try adds no state
	needsAll   bool // of the calls before the gap
}

// divert takes a try that has missed its gap, and reports whether another route is left.
// A state that was added is mostly to blame, as a cached page is for a gap in readahead.
func (r *route) divert(wasPrepared bool) bool {
	if !wasPrepared && r.needsAll {
		return false
	}
	r.staysPlain, r.needsAll = true, r.needsAll || !wasPrepared
	return true
}

// take returns the route of one try.
func (r *route) take() route {
	taken := *r
	r.staysPlain = false
	return taken
}
