package prog

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Each of these may change the calls of the program that it is given.

// Add inserts a call anywhere.
// One in four is the twin of a call on another thread: code races with itself most of all.
func (g Generator) Add(p Prog) Prog {
	at := g.IntN(len(p) + 1)
	if at == 0 || !g.oneIn(4) {
		return g.insert(p, at)
	}
	twin := *p[at-1]
	twin.Thread = (twin.Thread + 1) % g.Threads
	twin.Args = slices.Clone(twin.Args)
	return slices.Insert(p, at, &twin)
}

// Delete removes a call. Those that used its descriptor take another, or go too.
func (g Generator) Delete(p Prog) Prog {
	if len(p) == 0 {
		return p
	}
	gone := pick(g, p)
	var kept Prog
	for _, call := range p {
		if call != gone && g.repair(call, kept) {
			kept = append(kept, call)
		}
	}
	return kept
}

// repair points a call at descriptors of earlier calls, and reports whether it could.
func (g Generator) repair(call *Call, earlier Prog) bool {
	for i, arg := range call.Args {
		if arg.Kind != spec.Descriptor || slices.Contains(earlier, arg.From) {
			continue
		}
		open := earlier.descriptors(arg.Object)
		if len(open) == 0 {
			return false
		}
		call.Args[i].From = pick(g, open)
	}
	return true
}

// Mutate changes an argument. A changed path carries over to the calls that use it.
func (g Generator) Mutate(p Prog) Prog {
	if len(p) == 0 {
		return p
	}
	at := g.IntN(len(p))
	call := p[at]
	head := slices.Clone(p[:at])
	if len(call.Args) == 0 {
		return p
	}
	arg := &call.Args[g.IntN(len(call.Args))]
	old := *arg
	*arg = g.argument(&head, arg.Param, call)
	g.ensurePath(call, head)
	if call.creates(old) {
		p[at+1:].rename(old.Text, arg.Text)
	}
	return append(head, p[at:]...)
}

func (p Prog) rename(from, to string) {
	for _, call := range p {
		for i, arg := range call.Args {
			if !arg.IsPath() || !within(arg.Text, from) {
				continue
			}
			arg.Text = to + strings.TrimPrefix(arg.Text, from)
			if arg.check() == nil {
				call.Args[i] = arg
			}
		}
	}
}

// Vary changes a few arguments, and may put the file of a call into another state just before it.
func (g Generator) Vary(p Prog) Prog {
	for range g.IntN(3) {
		p = g.Mutate(p)
	}
	at := g.IntN(len(p))
	head := slices.Clone(p[:at])
	g.aimAt(p[:at+1])
	if g.oneIn(2) {
		g.prepare(&head, g.subjectKind(head))
	}
	return append(head, p[at:]...)
}

// Shuffle moves some calls to other threads, and leaves the main list's order.
func (g Generator) Shuffle(p Prog) Prog {
	for _, call := range p {
		if g.oneIn(3) {
			call.Thread = g.IntN(g.Threads)
		}
	}
	return p
}

// Merge interleaves two programs, each in its own order.
func (g Generator) Merge(a, b Prog) (merged Prog) {
	for len(a)+len(b) > 0 {
		if g.IntN(len(a)+len(b)) >= len(a) {
			a, b = b, a
		}
		merged = append(merged, a[0])
		a = a[1:]
	}
	return merged
}

// Meet merges two programs so that a call of each comes at the same point, on
// different threads, and as far as it can on the same file.
func (g Generator) Meet(a Prog, i int, b Prog, j int) Prog {
	ours := a[i].subject()
	theirs := b[j].subject()
	before := 0
	if canShareFile(ours, theirs) {
		b.rename(theirs.Path(), ours.Path())
		if ours != a[i] && theirs != b[j] && !g.oneIn(4) {
			b.redirect(theirs, ours)
			// Theirs is left with no user, and ours must come before all that it takes over.
			b = slices.DeleteFunc(b, func(c *Call) bool { return c == theirs })
			j--
			before = slices.Index(a, ours) + 1
		}
		for k, call := range b {
			g.ensurePath(call, slices.Concat(a[:i], b[:k]))
		}
	}
	if a[i].Thread == b[j].Thread {
		for _, call := range b {
			call.Thread = (call.Thread + 1) % g.Threads
		}
	}
	return slices.Concat(a[:before], g.Merge(a[before:i], b[:j]), Prog{a[i], b[j]}, g.Merge(a[i+1:], b[j+1:]))
}

func canShareFile(a, b *Call) bool {
	return a != nil && b != nil && a.Syscall.Returns == b.Syscall.Returns && a.Path() != "." && b.Path() != "."
}

// IsLike reports whether two calls differ at most in their files and their numbers.
func (c *Call) IsLike(other *Call) bool {
	sameFlags := func(a, b Arg) bool { return a.Kind != spec.Flags || a.Number == b.Number }
	return c.Syscall == other.Syscall && slices.EqualFunc(c.Args, other.Args, sameFlags)
}

// subject returns the call that opened what a call works on, or the call itself if it names a path.
func (c *Call) subject() *Call {
	for _, arg := range c.Args {
		if arg.IsPath() {
			return c
		} else if arg.From != nil {
			return arg.From
		}
	}
	return nil
}

func (p Prog) redirect(from, to *Call) {
	for _, call := range p {
		for i, arg := range call.Args {
			if arg.From == from {
				call.Args[i].From = to
			}
		}
	}
}
