package prog

import (
	"os"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// numbers are some of a call's arguments, by name.
type numbers map[string]int64

// page returns where the subject's page starts.
func (g Generator) page() int64 { return min(g.offset, 1<<30) &^ (pageSize - 1) }

// onSubject appends a call on the subject, through a plain descriptor or a shared mapping
// of its page, unless the target lacks that call. The arguments that are not given are drawn.
func (g Generator) onSubject(p *Prog, name string, given numbers) *Call {
	call := &Call{Syscall: spec.Find(name)}
	if !g.Allows(call.Syscall) {
		return nil
	}
	for _, param := range call.Syscall.Arguments {
		number, isGiven := given[param.Name]
		arg := Arg{Param: param, Number: number}
		switch {
		case isGiven:
		case param.Object == spec.Mapping:
			arg.From = g.mappingOfPage(p)
		case param.Kind == spec.Descriptor:
			arg.From = g.plainDescriptor(p)
		case param.Kind == spec.OldPath:
			arg.Text = g.subject
		default:
			arg = g.argument(p, param, call)
		}
		call.Args = append(call.Args, arg)
	}
	*p = append(*p, call)
	return call
}

// plainDescriptor returns one that reads and writes the subject with no special flag, and opens that if need be.
func (g Generator) plainDescriptor(p *Prog) *Call {
	for _, call := range slices.Backward(p.descriptors(spec.File)) {
		if call.Syscall.Name == "open" && call.Path() == g.subject &&
			call.Args[1].Number&^int64(os.O_CREATE) == int64(os.O_RDWR) {
			return call
		}
	}
	return g.open(p, g.subject, 0)
}

// mappingOfPage likewise returns a shared mapping that starts at the subject's page.
func (g Generator) mappingOfPage(p *Prog) *Call {
	for _, call := range slices.Backward(p.descriptors(spec.Mapping)) {
		if call.Path() == g.subject && call.Args[0].Number == unix.MAP_SHARED && call.Args[2].Number == g.page() {
			return call
		}
	}
	return g.onSubject(p, "mmap", numbers{"flags": unix.MAP_SHARED, "offset": g.page()})
}
