package messages

import (
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// Writes reports whether the side stores.
func (s *Side) Writes() bool { return trace.Flags(s.Flags).Has(trace.Write) }

// Holds reports whether the side holds a lock of this name, in either way.
func (s *Side) Holds(lock string) bool {
	return slices.ContainsFunc(s.Locks, func(held *HeldLock) bool { return held.Name == lock })
}

// Location returns the file and line of the access.
func (s *Side) Location() string { return SourceFrame(s.Stack).Location() }

// Status is "confirmed" or "predicted".
func (r *Race) Status() string {
	if r.Confirmed {
		return "confirmed"
	}
	return "predicted"
}

// Writers names the enclosing functions of the sides that store.
func (r *Race) Writers() (functions []string) {
	for _, side := range []*Side{r.First, r.Second} {
		if i := slices.IndexFunc(side.Stack, func(f *Frame) bool { return !f.Inlined }); i >= 0 && side.Writes() {
			functions = append(functions, side.Stack[i].Function)
		}
	}
	return functions
}

// SharedSuffix ends the name of a lock that is held for reading, in a SiteStat and in reports.
const SharedSuffix = " (shared)"

// FirstSide is "A" if the trial lets the held side go first, and else "B".
func (t *Trial) FirstSide() string {
	if t.Hold.GetMode() == HoldMode_HOLD_MODE_HELD_FIRST {
		return "A"
	}
	return "B"
}

// Shown reports whether a race is confirmed, and no rule hides it.
func (r *Race) Shown() bool { return r.Confirmed && r.HiddenBy == "" }
