package prog

import (
	"bytes"
	"encoding/binary"
	"slices"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// Flatten turns a program into the executor's instructions. A call waits only
// for earlier ones, so the threads cannot deadlock on each other.
func (p Prog) Flatten() []*messages.Instruction {
	var instructions []*messages.Instruction
	indexes := p.Indexes()
	after := p.dependencies()
	for _, call := range p {
		in := &messages.Instruction{Thread: uint32(call.Thread), Actions: call.Actions(indexes)}
		for _, needed := range after[call] {
			if needed.Thread != call.Thread {
				in.After = append(in.After, indexes[needed])
			}
		}
		instructions = append(instructions, in)
	}
	return instructions
}

// Actions returns the steps of a call, each after those that fill in its structs.
func (c *Call) Actions(indexes map[*Call]uint32) []*messages.Action {
	return c.assemble(indexes).actions
}

// StructEnds returns where each struct of those actions ends in their frame, in order.
func (c *Call) StructEnds() []int { return c.assemble(nil).ends }

func (c *Call) assemble(indexes map[*Call]uint32) assembler {
	a := assembler{call: c, indexes: indexes, steps: map[string]uint32{}, records: map[string]uint32{}}
	for _, step := range c.Syscall.Steps {
		action := &messages.Action{Op: step.Op, Syscall: step.Number, CleansUp: step.CleansUp}
		for _, param := range step.Params {
			action.Operands = append(action.Operands, a.operand(param))
		}
		a.steps[step.Label] = uint32(len(a.actions))
		a.actions = append(a.actions, action)
	}
	return a
}

type assembler struct {
	call    *Call
	indexes map[*Call]uint32
	actions []*messages.Action

	argument       int               // the next that a parameter takes
	frame          uint32            // bytes in use
	ends           []int             // of the structs in it
	steps, records map[string]uint32 // by label: an action, and an offset in the frame
}

// Constant returns a number as an operand.
func Constant(value int64) *messages.Operand {
	return &messages.Operand{Value: &messages.Operand_Constant{Constant: uint64(value)}}
}

func data(value []byte) *messages.Operand {
	return &messages.Operand{Value: &messages.Operand_Data{Data: value}}
}

func frame(offset uint32) *messages.Operand {
	return &messages.Operand{Value: &messages.Operand_Frame{Frame: offset}}
}

func (a *assembler) operand(param spec.Param) *messages.Operand {
	switch param.Kind {
	case spec.Fixed:
		return Constant(param.Min)
	case spec.Literal:
		return data(append([]byte(param.Name), 0))
	case spec.Buffer:
		return &messages.Operand{Value: &messages.Operand_Buffer{Buffer: true}}
	case spec.Record:
		return a.record(param)
	case spec.Within:
		return frame(a.records[param.Name] + uint32(param.Min))
	case spec.Earlier:
		return &messages.Operand{Value: &messages.Operand_Earlier{Earlier: a.steps[param.Name]}}
	case spec.Round:
		return &messages.Operand{Value: &messages.Operand_Round{Round: true}}
	case spec.Again:
		return a.value(a.call.Args[slices.IndexFunc(a.call.Args, func(arg Arg) bool { return arg.Name == param.Name })])
	default:
		a.argument++
		return a.value(a.call.Args[a.call.Syscall.Uses[a.argument-1]])
	}
}

func (a *assembler) value(arg Arg) *messages.Operand {
	switch {
	case arg.Kind == spec.Descriptor:
		return &messages.Operand{Value: &messages.Operand_Result{Result: a.indexes[arg.From]}}
	case arg.IsText():
		return data(append([]byte(arg.Text), 0))
	default:
		return Constant(arg.Number)
	}
}

// record gives a struct its place in the frame. One action copies in what is
// known now, and one more stores each field that only the guest will know.
func (a *assembler) record(param spec.Param) *messages.Operand {
	start := a.frame
	known := make([]byte, param.Max)
	a.records[param.Name] = start
	a.frame += uint32(param.Max+7) &^ 7
	a.ends = append(a.ends, int(a.frame))
	var stores []*messages.Action
	for _, field := range param.Fields {
		place := known[field.Offset:][:field.Size]
		value := a.operand(field.Param)
		if _, isConstant := value.Value.(*messages.Operand_Constant); isConstant {
			copy(place, binary.LittleEndian.AppendUint64(nil, value.GetConstant()))
		} else if field.Size > 8 {
			copy(place[:len(place)-1], value.GetData())
		} else {
			to := frame(start + uint32(field.Offset))
			stores = append(stores, action(messages.Op_OP_STORE, to, value, Constant(int64(field.Size))))
		}
	}
	known = bytes.TrimRight(known, "\x00")
	if len(known) > 0 {
		size := Constant(int64(len(known)))
		a.actions = append(a.actions, action(messages.Op_OP_COPY, frame(start), data(known), size))
	}
	a.actions = append(a.actions, stores...)
	return frame(start)
}

func action(op messages.Op, operands ...*messages.Operand) *messages.Action {
	return &messages.Action{Op: op, Operands: operands}
}

// A Size is the room that calls take in the executor.
type Size struct{ steps, bytes int }

// Add counts one more call.
func (s *Size) Add(c *Call) { s.AddActions(c.Actions(nil)) }

// With returns the size with some more calls.
func (s Size) With(calls Prog) Size {
	for _, call := range calls {
		s.Add(call)
	}
	return s
}

// AddActions counts the steps of one.
func (s *Size) AddActions(actions []*messages.Action) {
	for _, action := range actions {
		s.steps++
		for _, operand := range action.Operands {
			s.bytes += len(operand.GetData())
		}
	}
}

// Check reports whether the calls fit.
func (s Size) Check() error {
	if s.steps > MaxCalls || s.bytes > maxAllText {
		return errTooLarge
	}
	return nil
}

// CheckSize reports whether a program fits the executor.
func (p Prog) CheckSize() error { return Size{}.With(p).Check() }
