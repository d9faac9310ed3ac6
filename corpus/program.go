// Package corpus makes, changes, reads and writes programs.
package corpus

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

// MaxThreads is the most that a program can have.
const MaxThreads = prog.MaxThreads

// Format returns the text form of a program, a line for each call.
func Format(program *messages.Program) ([]string, error) {
	p, err := prog.Unpack(program)
	return text.Format(p), err
}

// Flatten turns a program into instructions for the guest's executor.
func Flatten(program *messages.Program) ([]*messages.Instruction, error) {
	p, err := prog.FromMessage(program)
	return p.Flatten(), err
}

// OnOneThread returns a copy of a program with every call on the first thread.
func OnOneThread(program *messages.Program) *messages.Program {
	serial := proto.CloneOf(program)
	for _, call := range serial.GetCalls() {
		call.Thread = 0
	}
	return serial
}

// Calls lists how each known call is written, such as "write(fd, count)".
func Calls() (usages []string) {
	for _, syscall := range spec.Syscalls {
		usages = append(usages, text.Usage(syscall))
	}
	return usages
}

// Minimise offers ever smaller and plainer forms of a program to still, with the indexes that their
// calls have in the whole, and goes on from each that it accepts. The calls of the essential
// indexes stay. With none, it also offers the empty program, at most once.
func Minimise(program *messages.Program, essential []int, still func(smaller *messages.Program, kept []uint32) bool) {
	p, _ := prog.Unpack(program) // one that does not unpack has nothing to offer
	var calls []*prog.Call
	for i, call := range p {
		if slices.Contains(essential, i) {
			calls = append(calls, call)
		}
	}
	indexes := p.Indexes()
	p.Minimise(calls, func(smaller prog.Prog) bool {
		var kept []uint32
		for _, call := range smaller {
			kept = append(kept, indexes[call])
		}
		return still(smaller.Message(), kept)
	})
}

// Workload returns the program that runs a campaign's workload.
func Workload() *messages.Program {
	return prog.Prog{{Syscall: spec.Workload}}.Message()
}

// Harness returns the program that runs a campaign's workload with an argument.
func Harness(argument string) *messages.Program {
	given := prog.Arg{Param: spec.Harness.Arguments[0], Text: argument}
	return prog.Prog{{Syscall: spec.Harness, Args: []prog.Arg{given}}}.Message()
}

// IsHarness reports whether a program is from Harness.
func IsHarness(p *messages.Program) bool {
	return len(p.GetCalls()) == 1 && p.Calls[0].Name == spec.Harness.Name
}
