package effect

import (
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// Observed returns the program's instructions, with those that stamp what it writes and show what it reads.
// It returns nil if the executor has no room for them.
func (p *Program) Observed(ending observed.Ending) []*messages.Instruction {
	instructions := p.prog.Flatten()
	for i, in := range instructions {
		p.observe(i, in)
	}
	if ending != observed.NoSurvey && len(instructions) > 0 {
		instructions[0].Actions = append(instructions[0].Actions, p.inspection(ending))
	}
	return ifFitting(instructions)
}

// Serial returns the instructions that make some of the calls one after the other, or nil like Observed. The first
// only sets up, so order[i] is the guest's call i+1. Each call that opens a file shows its status. A survey that is
// labelled i is made once i calls have been, for each i that is wanted.
func (p *Program) Serial(order []int, wanted func(made int) bool) []*messages.Instruction {
	serial := prog.Prog{{Syscall: &spec.Syscall{}}}
	for _, i := range order {
		serial = append(serial, p.prog[i])
	}
	instructions := serial.Flatten()
	instructions[0].Actions = []*messages.Action{p.inspection(observed.ThenStop)}
	for made, in := range instructions {
		if made > 0 {
			in.After = []uint32{uint32(made - 1)}
			p.observe(order[made-1], in)
			identify(serial[made], in)
		}
		if wanted(made) {
			in.Actions = append(in.Actions, aside(messages.Op_OP_SURVEY, prog.Constant(int64(made))))
		}
	}
	return ifFitting(instructions)
}

// Survey returns the instructions that survey the program's paths, and make none of its calls.
func (p *Program) Survey() []*messages.Instruction {
	return []*messages.Instruction{{Actions: []*messages.Action{p.inspection(observed.ThenUnmount)}}}
}

func (p *Program) observe(i int, in *messages.Instruction) {
	const asReturned = -1
	show := func(size int64) { in.Actions = append(in.Actions, aside(messages.Op_OP_SHOW, prog.Constant(size))) }
	switch call := p.Calls[i]; {
	case call.Has(Writes | Sets):
		prepend(in, aside(messages.Op_OP_STAMP, prog.Constant(int64(i)), prog.Constant(call.Count)))
	case call.Name == "load":
		show(call.Count)
	case call.Has(Reads | Gets):
		show(asReturned)
	case call.Has(Stats):
		show(observed.StatSize)
	}
}

func identify(call *prog.Call, in *messages.Instruction) {
	if call.Syscall.Returns&^spec.Mapping == 0 {
		return
	}
	status := aside(messages.Op_OP_SYSCALL,
		&messages.Operand{Value: &messages.Operand_Earlier{Earlier: uint32(len(in.Actions) - 1)}},
		&messages.Operand{Value: &messages.Operand_Buffer{Buffer: true}})
	status.Syscall = unix.SYS_FSTAT
	in.Actions = append(in.Actions, status, aside(messages.Op_OP_SHOW, prog.Constant(observed.StatSize)))
}

func (p *Program) inspection(ending observed.Ending) *messages.Action {
	paths := []byte(strings.Join(p.paths(), "\x00") + "\x00\x00")
	return aside(messages.Op_OP_INSPECT,
		&messages.Operand{Value: &messages.Operand_Data{Data: paths}}, prog.Constant(int64(ending)))
}

// aside returns an action that leaves its call's result as it is.
func aside(op messages.Op, operands ...*messages.Operand) *messages.Action {
	return &messages.Action{Op: op, Operands: operands, CleansUp: true}
}

func prepend(in *messages.Instruction, first *messages.Action) {
	for _, action := range in.Actions {
		for _, operand := range action.Operands {
			if earlier, is := operand.Value.(*messages.Operand_Earlier); is {
				earlier.Earlier++
			}
		}
	}
	in.Actions = append([]*messages.Action{first}, in.Actions...)
}

func ifFitting(instructions []*messages.Instruction) []*messages.Instruction {
	var size prog.Size
	for _, in := range instructions {
		size.AddActions(in.Actions)
	}
	if size.Check() != nil {
		return nil
	}
	return instructions
}
