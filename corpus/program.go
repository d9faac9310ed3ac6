// Package corpus makes, changes, reads and writes programs, and chooses which
// to run next.
package corpus

import (
	"io"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

// Parse reads the text form of a program. An error names the file and the line.
func Parse(name string, r io.Reader) (*messages.Program, error) {
	lines, err := textfile.Lines(name, r)
	if err != nil {
		return nil, err
	}
	programs, err := text.Parse(name, lines)
	if err != nil {
		return nil, err
	}
	return Imported{Programs: packed(programs)}.One(name)
}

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

// Prune returns a program without the calls that failed, given their results.
func Prune(program *messages.Program, results []int64) (*messages.Program, error) {
	p, err := prog.FromMessage(program)
	return p.Prune(results).Message(), err
}

// Calls lists how each known call is written, such as "write(fd, count)".
func Calls() (usages []string) {
	for _, syscall := range spec.Syscalls {
		usages = append(usages, text.Usage(syscall))
	}
	return usages
}
