// Package prog holds programs in the form that is easy to change: a call
// points at the call whose descriptor it uses, so calls can move freely.
package prog

import (
	"errors"
	"fmt"
	"path/filepath"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/messages"
)

// The limits of the guest's executor.
const (
	MaxThreads = 8
	MaxCalls   = 1024
	maxText    = 1023
	maxAllText = 64 << 10
)

var errTooLarge = fmt.Errorf("a program may have %d calls and %d KiB of strings, "+
	"and a call of several steps counts for each: split this one", MaxCalls, maxAllText>>10)

// A Prog is a main list of calls.
type Prog []*Call

// A Call has an Arg for each of its Syscall's Arguments.
type Call struct {
	Thread  int
	Syscall *spec.Syscall
	Args    []Arg
}

// An Arg uses the one of its fields that suits its parameter.
type Arg struct {
	spec.Param
	Number int64
	Text   string
	From   *Call
}

// IsText reports whether the argument is a string.
func (a Arg) IsText() bool { return a.IsPath() || a.Kind == spec.Text }

// Check reports what is wrong with a call, whatever program it is in.
func (c *Call) Check() error {
	if c.Thread < 0 || c.Thread >= MaxThreads {
		return fmt.Errorf("there is no thread %d: use 1 to %d", c.Thread+1, MaxThreads)
	}
	for _, arg := range c.Args {
		if err := arg.check(); err != nil {
			return fmt.Errorf("the %s of %s %w", arg.Name, c.Syscall.Name, err)
		}
	}
	return nil
}

func (a Arg) check() error {
	var returned spec.Object
	if a.From != nil {
		returned = a.From.Syscall.Returns
	}
	switch {
	case a.Object == spec.Mapping && returned != spec.Mapping:
		return errors.New("must be a mapping that an earlier mmap returned")
	case a.Kind == spec.Descriptor && a.Object != spec.Mapping && returned&^spec.Mapping == 0:
		return errors.New("must be a descriptor that an earlier call returned")
	case a.Kind == spec.Number && (a.Number < a.Min || a.Number > a.Max):
		return fmt.Errorf("must be from %d to %d", a.Min, a.Max)
	case len(a.Text) > maxText || strings.ContainsRune(a.Text, 0) || a.Text != strings.ToValidUTF8(a.Text, ""):
		return fmt.Errorf("must be UTF-8 text of at most %d bytes, with no NUL", maxText)
	case a.IsPath() && !filepath.IsLocal(a.Text):
		return errors.New(`must be a relative path within the file system, such as "dir/file" or "."`)
	case a.AtTop && strings.Contains(a.Text, "/"):
		return errors.New("must be a name in the root folder, with no slash")
	}
	return nil
}

// FromMessage checks a program and unpacks it.
func FromMessage(message *messages.Program) (Prog, error) {
	p, err := Unpack(message)
	if err != nil {
		return nil, err
	}
	return p, p.CheckSize()
}

// Unpack is FromMessage for a program that is not about to run. It leaves out
// the check of its size, which is most of the work.
func Unpack(message *messages.Program) (Prog, error) {
	var p Prog
	if len(message.GetCalls()) > MaxCalls {
		return nil, errTooLarge
	}
	for i, c := range message.GetCalls() {
		call, err := p.unpack(c)
		if err != nil {
			return nil, fmt.Errorf("call %d: %w", i+1, err)
		}
		p = append(p, call)
	}
	return p, nil
}

func (p Prog) unpack(c *messages.Call) (*Call, error) {
	call := &Call{Thread: int(c.GetThread()), Syscall: spec.Find(c.GetName())}
	if call.Syscall == nil || len(c.Arguments) != len(call.Syscall.Arguments) {
		return nil, fmt.Errorf("this fsrace has no %s of %d arguments: use a newer one",
			c.GetName(), len(c.GetArguments()))
	}
	for i, param := range call.Syscall.Arguments {
		a := c.Arguments[i]
		arg := Arg{Param: param, Number: a.GetNumber(), Text: a.GetText()}
		if from, ok := a.GetValue().(*messages.Argument_Result); ok && int(from.Result) < len(p) {
			arg.From = p[from.Result]
		}
		call.Args = append(call.Args, arg)
	}
	return call, call.Check()
}

// Indexes numbers the calls by their place in the main list.
func (p Prog) Indexes() map[*Call]uint32 {
	indexes := make(map[*Call]uint32, len(p))
	for i, call := range p {
		indexes[call] = uint32(i)
	}
	return indexes
}

// Message packs a program.
func (p Prog) Message() *messages.Program {
	message := &messages.Program{}
	indexes := p.Indexes()
	for _, call := range p {
		c := &messages.Call{
			Thread:        uint32(call.Thread),
			Name:          call.Syscall.Name,
			ReturnsHandle: call.Syscall.Returns != 0,
		}
		for _, arg := range call.Args {
			a := &messages.Argument{Value: &messages.Argument_Number{Number: arg.Number}}
			if arg.Kind == spec.Descriptor {
				a.Value = &messages.Argument_Result{Result: indexes[arg.From]}
			} else if arg.IsText() {
				a.Value = &messages.Argument_Text{Text: arg.Text}
			}
			c.Arguments = append(c.Arguments, a)
		}
		message.Calls = append(message.Calls, c)
	}
	return message
}
