package prog

import (
	"path"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// creates reports whether the call makes the path in one of its arguments.
func (c *Call) creates(arg Arg) bool {
	return arg.Kind == spec.NewPath && (c.Syscall.CreatesIf == 0 || c.Args[1].Number&c.Syscall.CreatesIf != 0)
}

// dependencies returns, for each call, the earlier ones that must have
// returned: those that made its descriptors and paths. A call that makes a path
// waits only for the folder, so that two threads can race to make one name.
func (p Prog) dependencies() map[*Call][]*Call {
	after, makers := map[*Call][]*Call{}, map[string]*Call{}
	for _, call := range p {
		for _, arg := range call.Args {
			needed := arg.From
			if call.creates(arg) {
				needed = makers[path.Dir(path.Clean(arg.Text))]
			} else if arg.IsPath() {
				needed = makers[path.Clean(arg.Text)]
			}
			if needed != nil {
				after[call] = append(after[call], needed)
			}
		}
		for _, arg := range call.Args {
			if name := path.Clean(arg.Text); call.creates(arg) && makers[name] == nil {
				makers[name] = call
			}
		}
	}
	return after
}

// Flatten turns a program into the executor's instructions. A call waits only
// for earlier ones, so the threads cannot deadlock on each other.
func (p Prog) Flatten() []*messages.Instruction {
	var instructions []*messages.Instruction
	indexes, after := p.Indexes(), p.dependencies()
	for _, call := range p {
		in := &messages.Instruction{Thread: uint32(call.Thread), Syscall: call.Syscall.Number}
		for _, needed := range after[call] {
			if needed.Thread != call.Thread {
				in.After = append(in.After, indexes[needed])
			}
		}
		args := call.Args
		for _, param := range call.Syscall.Params {
			arg := Arg{Param: param, Number: param.Min}
			if !param.Implicit() {
				arg, args = args[0], args[1:]
			}
			in.Operands = append(in.Operands, operand(arg, indexes))
		}
		instructions = append(instructions, in)
	}
	return instructions
}

func operand(arg Arg, indexes map[*Call]uint32) *messages.Operand {
	switch {
	case arg.Kind == spec.Buffer:
		return &messages.Operand{Value: &messages.Operand_Buffer{Buffer: true}}
	case arg.Kind == spec.Descriptor:
		return &messages.Operand{Value: &messages.Operand_Result{Result: indexes[arg.From]}}
	case arg.IsText():
		return &messages.Operand{Value: &messages.Operand_Data{Data: append([]byte(arg.Text), 0)}}
	default:
		return &messages.Operand{Value: &messages.Operand_Constant{Constant: uint64(arg.Number)}}
	}
}
