package prog

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Each of these may change the calls of the program that it is given.

// Add inserts a call anywhere.
func (g Generator) Add(p Prog) Prog { return g.insert(p, g.IntN(len(p)+1)) }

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
	call, head := p[at], slices.Clone(p[:at])
	if len(call.Args) == 0 {
		return p
	}
	arg := &call.Args[g.IntN(len(call.Args))]
	old := *arg
	*arg = g.argument(&head, arg.Param)
	call.ensurePath(head)
	if call.creates(old) {
		p[at+1:].rename(old.Text, arg.Text)
	}
	return append(head, p[at:]...)
}

func (p Prog) rename(from, to string) {
	for _, call := range p {
		for i, arg := range call.Args {
			if renamed := to + strings.TrimPrefix(arg.Text, from); arg.IsPath() && within(arg.Text, from) && len(renamed) <= maxText {
				call.Args[i].Text = renamed
			}
		}
	}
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
		merged, a = append(merged, a[0]), a[1:]
	}
	return merged
}

// Prune drops the calls that failed, given what each call returned.
func (p Prog) Prune(results []int64) (kept Prog) {
	for i, call := range p {
		orphaned := slices.ContainsFunc(call.Args, func(a Arg) bool { return a.From != nil && !slices.Contains(kept, a.From) })
		if i < len(results) && results[i] >= 0 && !orphaned {
			kept = append(kept, call)
		}
	}
	return kept
}
