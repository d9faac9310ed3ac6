// Package corpus makes, changes, reads and writes programs, and chooses which
// to run next.
package corpus

import (
	"fmt"
	"io"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

// maxSource is far more than the longest program takes, comments and all.
const maxSource = 1 << 20

// Parse reads the text form of a program. An error names the file and the line.
func Parse(name string, r io.Reader) (*messages.Program, error) {
	decoded := transform.NewReader(r, unicode.BOMOverride(transform.Nop))
	source, err := io.ReadAll(io.LimitReader(decoded, maxSource+1))
	if err != nil {
		return nil, fmt.Errorf("%s: %w", name, err)
	}
	if len(source) > maxSource {
		return nil, fmt.Errorf("%s: larger than 1 MiB, the limit for a program: check that it is the right file", name)
	}
	p, err := text.Parse(name, string(source))
	if err != nil {
		return nil, err
	}
	return p.Message(), nil
}

// Format returns the text form of a program, a line for each call.
func Format(program *messages.Program) ([]string, error) {
	p, err := prog.FromMessage(program)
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
