package prog

import (
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Minimise returns the smallest and plainest program that it finds for which still
// holds. The essential calls stay, and if there are none, the empty program is tried once.
// Each try costs runs, so the boldest come first. It changes the arguments of the calls that it keeps.
func (p Prog) Minimise(essential []*Call, still func(Prog) bool) Prog {
	triedEmpty := false
	try := func(wanted func(*Call) bool) bool {
		smaller := p.Keep(wanted)
		if len(smaller) == len(p) || !smaller.hasAll(essential) {
			return false
		}
		if len(smaller) == 0 {
			if triedEmpty {
				return false
			}
			triedEmpty = true
		}
		if !still(smaller) {
			return false
		}
		p = smaller
		return true
	}
	s := splitter{p, p.needs(), p.Groups()}
	var core Prog
	for _, call := range essential {
		core = s.with(core, call)
	}
	if !try(func(c *Call) bool { return slices.Contains(core, c) }) {
		try(func(c *Call) bool { return s.group.Joins(c, essential) })
	}
	spare := func() Prog {
		return slices.DeleteFunc(slices.Clone(p), func(c *Call) bool { return slices.Contains(core, c) })
	}
	for size := (len(spare()) + 1) / 2; size > 1; size = (size + 1) / 2 {
		for _, chunk := range slices.Backward(slices.Collect(slices.Chunk(spare(), size))) {
			try(func(c *Call) bool { return !slices.Contains(chunk, c) })
		}
	}
	for _, call := range slices.Backward(slices.Clone(p)) {
		try(func(c *Call) bool { return c != call })
	}
	return p.simplify(still)
}

func (p Prog) hasAll(calls []*Call) bool {
	return !slices.ContainsFunc(calls, func(c *Call) bool { return !slices.Contains(p, c) })
}

func (p Prog) simplify(still func(Prog) bool) Prog {
	for _, call := range p {
		for i := range call.Args {
			arg := &call.Args[i]
			was := arg.Number
			arg.Number = call.plainest(*arg)
			if arg.Number != was && !still(p) {
				arg.Number = was
			}
		}
	}
	return p
}

// plainest has no flags that can be left out, and a page for any larger amount.
func (c *Call) plainest(arg Arg) int64 {
	const page = 4096
	switch {
	case arg.Kind == spec.Flags:
		for _, flag := range arg.AnyOf {
			if flag.Value != c.Syscall.CreatesIf && arg.Number&flag.Value == flag.Value {
				arg.Number &^= flag.Value
			}
		}
	case arg.Kind == spec.Number && !arg.Exact && !arg.Octal && arg.Min <= page:
		arg.Number = min(arg.Number, page)
	}
	return arg.Number
}
