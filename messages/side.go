package messages

import (
	"cmp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages/trace"
)

// Writes reports whether the side stores.
func (s *Side) Writes() bool { return trace.Flags(s.Flags).Has(trace.Write) }

// Holds reports whether the side holds a lock of this name, in either way.
func (s *Side) Holds(lock string) bool {
	return slices.ContainsFunc(s.Locks, func(held *HeldLock) bool { return held.Name == lock })
}

// LockNames lists the side's locks in the order taken, each as a SiteStat names it.
func (s *Side) LockNames() (names []string) {
	for _, lock := range s.GetLocks() {
		names = append(names, lock.Label())
	}
	return slices.Compact(names)
}

// Label is the lock's name, with SharedSuffix if it is held for reading.
func (l *HeldLock) Label() string {
	if l.Shared {
		return l.Name + SharedSuffix
	}
	return l.Name
}

// Function names the function that encloses the access, after inlining.
func (s *Side) Function() string {
	if i := slices.IndexFunc(s.Stack, func(f *Frame) bool { return !f.Inlined }); i >= 0 {
		return s.Stack[i].Function
	}
	return ""
}

// IsIn reports whether a function encloses the access, or is inlined between it and the one that does.
func (s *Side) IsIn(function string) bool {
	for _, frame := range s.GetStack() {
		if frame.Function == function || !frame.Inlined {
			return frame.Function == function
		}
	}
	return false
}

// GuiltyFile is the source file whose maintainers would look at the access.
func (s *Side) GuiltyFile() string { return CallerFrame(s.Stack).File }

// Location returns the file and line of the access.
func (s *Side) Location() string { return SourceFrame(s.GetStack()).Location() }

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
		if side.Writes() && side.Function() != "" {
			functions = append(functions, side.Function())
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

// IsClean reports whether fsck ran to its end, and found nothing.
func (f *Fsck) IsClean() bool { return f != nil && f.Complaint == "" && f.Inconclusive == "" }

// Output is fsck's exit status and what it printed, unless the image is clean or was not checked.
func (f *Fsck) Output() string { return cmp.Or(f.GetComplaint(), f.GetInconclusive()) }

// Shown reports whether a race is confirmed, and no rule hides it.
func (r *Race) Shown() bool { return r.Confirmed && r.HiddenBy == "" }

// Kind says what the access is: a plain read, a marked write…
func (s *Side) Kind() string {
	flags := trace.Flags(s.Flags)
	kind := "read"
	if flags.Has(trace.Write) && flags.Has(trace.Read) {
		kind = "read-write"
	} else if flags.Has(trace.Write) {
		kind = "write"
	}
	switch {
	case flags.Has(trace.InDataRace):
		return "data_race() " + kind
	case flags.Has(trace.Marked):
		return "marked " + kind
	default:
		return "plain " + kind
	}
}

// ContextName says what one of the race's contexts is, such as "thread 2 in truncate()".
func (r *Race) ContextName(c *Context) string { return c.Label(r.Program) }

// Label is ContextName for a context of any run of a program.
func (c *Context) Label(program *Program) string {
	switch {
	case c.Call == nil:
		return strings.TrimSpace(c.Kind + " " + c.Name)
	case *c.Call == trace.Mount:
		return "the mount"
	case *c.Call == trace.Recover:
		return "the mount after the power cut"
	case int(*c.Call) >= len(program.GetCalls()):
		return "the unmount"
	default:
		return c.Name + " in " + program.Calls[*c.Call].Name + "()"
	}
}

var verbs = map[string]string{
	"task":    "started",
	"wake-up": "woken",
	"timer":   "armed",
	"softirq": "raised",
	"ipi":     "called",
	"io":      "submitted",
}

// Verb says what the cause did to the context that it caused: started, woken, queued…
func (c *Cause) Verb() string { return cmp.Or(verbs[c.How], "queued") }
