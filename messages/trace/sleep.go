package trace

// Ends reports whether a record shows that its context is past an earlier Sleep.
func (r Record) Ends(sleep Record) bool {
	if r.Depth < sleep.Depth {
		return true
	}
	family := sleep.Family()
	switch r.Kind {
	case Syscall, Return, End:
		return true
	case Acquire: // whoever is woken on a wait queue joins it again, if it has to
		return r.Family() == family && r.Addr == sleep.Addr || r.Family() == WakeUp && family == Wait
	case Lock:
		return family == Bit && r.Addr == sleep.Addr && r.Size == sleep.Size
	case Unlock:
		return family == Contention && r.Addr == sleep.Addr
	case Access: // a queue's condition is tested after its Sleep, and the page cache's waits are in the scope
		return family != Wait && (family != Bit || r.Depth == sleep.Depth)
	default:
		return false
	}
}

// Touches reports whether a record and its context's next take a lock only to
// drop it. That is how lockdep is told of a wait for those who have it.
func (r Record) Touches(next Record) bool {
	return r.Kind == Lock && r.Flags == 0 && next.Kind == Unlock && next.Addr == r.Addr
}
