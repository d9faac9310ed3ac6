package prog

import (
	"math/rand/v2"
	"path"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// A Generator makes and changes programs at random.
type Generator struct {
	*rand.Rand
	Threads int
}

func pick[T any](g Generator, from []T) T { return from[g.IntN(len(from))] }

func (g Generator) oneIn(n int) bool { return g.IntN(n) == 0 }

// Generate returns a program of at least the given number of calls.
func (g Generator) Generate(calls int) (p Prog) {
	for len(p) < calls {
		p = g.insert(p, len(p))
	}
	return p
}

// insert puts a random call at a place, after any calls that it turns out to need.
func (g Generator) insert(p Prog, at int) Prog {
	head := slices.Clone(p[:at])
	g.extend(&head, g.syscall())
	return append(head, p[at:]...)
}

func (g Generator) syscall() *spec.Syscall {
	var chosen *spec.Syscall
	total := 0
	for _, s := range spec.Syscalls {
		if total += s.Weight; g.IntN(total) < s.Weight {
			chosen = s
		}
	}
	return chosen
}

// extend appends a call of one system call.
func (g Generator) extend(p *Prog, syscall *spec.Syscall) *Call {
	call := &Call{Thread: g.IntN(g.Threads), Syscall: syscall}
	for _, param := range syscall.Arguments() {
		call.Args = append(call.Args, g.argument(p, param))
	}
	call.ensurePath(*p)
	*p = append(*p, call)
	return call
}

// ensurePath has an open make its file, if no earlier call did.
func (c *Call) ensurePath(earlier Prog) {
	if c.Syscall.CreatesIf != 0 && !slices.Contains(earlier.paths(spec.File), c.Args[0].Text) {
		c.Args[1].Number |= c.Syscall.CreatesIf
	}
}

// argument chooses a value for a call that is to follow p. It extends p if the
// value must come from a call that p lacks.
func (g Generator) argument(p *Prog, param spec.Param) Arg {
	arg := Arg{Param: param}
	switch param.Kind {
	case spec.Descriptor:
		arg.From = g.descriptor(p, param.Object)
	case spec.OldPath:
		arg.Text = g.oldPath(p, param.Object)
	case spec.NewPath:
		arg.Text = g.newPath(*p, param.Object)
	case spec.Number:
		arg.Number = g.number(param)
	case spec.Flags:
		arg.Number = g.flags(param)
	default:
		arg.Text = pick(g, param.Texts)
	}
	return arg
}

func (g Generator) descriptor(p *Prog, object spec.Object) *Call {
	if open := p.descriptors(object); len(open) > 0 {
		return pick(g, open)
	}
	if object&spec.File != 0 {
		return g.extend(p, spec.Find("open"))
	}
	return g.extend(p, spec.Find("opendir"))
}

func (g Generator) oldPath(p *Prog, object spec.Object) string {
	for len(p.paths(object)) == 0 {
		if object&spec.File != 0 {
			g.extend(p, spec.Find("open"))
		} else {
			g.extend(p, spec.Find("symlink"))
		}
	}
	return pick(g, p.paths(object))
}

// Few names, so that threads and merged programs meet on the same files. The
// long one does not fit in a dentry.
var names = map[spec.Object][]string{
	spec.File:    {"a", "a", "b", "c", "a-name-of-more-than-forty-bytes-in-length"},
	spec.Dir:     {"d", "e"},
	spec.Symlink: {"s", "t"},
}

func (g Generator) newPath(p Prog, object spec.Object) string {
	const maxDepth = 3
	folder := pick(g, p.paths(spec.Dir))
	if strings.Count(folder, "/") >= maxDepth {
		folder = "."
	}
	return path.Join(folder, pick(g, names[object]))
}

func (g Generator) number(param spec.Param) int64 {
	n := pick(g, param.Likely)
	if g.oneIn(8) {
		n = g.Int64N(2*n + 2)
	}
	return min(n, param.Max)
}

func (g Generator) flags(param spec.Param) (flags int64) {
	if len(param.OneOf) > 0 {
		flags = pick(g, param.OneOf).Value
	}
	for _, flag := range param.AnyOf {
		// About one flag a call: most combinations of many are refused.
		if g.oneIn(len(param.AnyOf) + 1) {
			flags |= flag.Value
		}
	}
	return flags
}

// descriptors returns the calls whose descriptors are open at the end of p.
func (p Prog) descriptors(object spec.Object) (open []*Call) {
	for _, call := range p {
		for _, arg := range call.Args {
			if arg.Removes && arg.Kind == spec.Descriptor {
				open = slices.DeleteFunc(open, func(c *Call) bool { return c == arg.From })
			}
		}
		if call.Syscall.Returns&object != 0 {
			open = append(open, call)
		}
	}
	return open
}

// paths returns the paths that exist at the end of p, if its calls succeed in order.
func (p Prog) paths(object spec.Object) (paths []string) {
	for _, call := range p {
		for _, arg := range call.Args {
			if arg.Removes && arg.IsPath() {
				paths = slices.DeleteFunc(paths, func(name string) bool { return within(name, arg.Text) })
			} else if call.creates(arg) && arg.Object&object != 0 && !slices.Contains(paths, arg.Text) {
				paths = append(paths, arg.Text)
			}
		}
	}
	if object&spec.Dir != 0 {
		paths = append(paths, ".")
	}
	return paths
}

func within(name, folder string) bool { return name == folder || strings.HasPrefix(name, folder+"/") }
