package corpus

import (
	"fmt"
	"io"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/syz"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/textfile"
)

// Separator is the line between two programs of one file.
const Separator = text.Separator

// A whole corpus fits, and so does a syzkaller program with its image.
const maxImport = 32 << 20

// A Loss is a call of a syzkaller program that was dropped, or that had to be changed.
type Loss = syz.Loss

// Imported is what a file of programs held.
type Imported struct {
	Programs []*messages.Program
	Schedule *messages.Schedule // the delays that ExportSyz wrote, if it did
	Losses   []Loss
}

// One returns the program of a file that must have exactly one.
func (i Imported) One(name string) (*messages.Program, error) {
	switch len(i.Programs) {
	case 0:
		return nil, fmt.Errorf("%s: no call that fsrace can make: `fsrace run --help` lists those", name)
	case 1:
		return i.Programs[0], nil
	default:
		return nil, fmt.Errorf("%s: %d programs, with %s between them: keep one", name, len(i.Programs), Separator)
	}
}

// A line of syzkaller's starts with a name, and one of ours with a thread.
var syzCall = regexp.MustCompile(`^(r\d+\s*=\s*)?[a-z_]\w*(\$\w+)?\(|^#\s*fsrace\s+\d+\s*:`)

// Import reads programs in our text form, or one in syzkaller's. An error names the file and the line.
func Import(name string, r io.Reader) (Imported, error) {
	lines, err := textfile.LinesUpTo(name, r, maxImport)
	if err != nil {
		return Imported{}, err
	}
	if !isSyz(lines) {
		programs, err := text.Parse(name, lines)
		return Imported{Programs: packed(programs)}, err
	}
	read, err := syz.Import(name, lines)
	imported := Imported{Schedule: read.Schedule, Losses: read.Losses}
	if len(read.Prog) > 0 {
		imported.Programs = packed([]prog.Prog{read.Prog})
	}
	return imported, err
}

func isSyz(lines []string) bool {
	for _, line := range lines {
		line = strings.TrimSpace(line)
		if syzCall.MatchString(line) {
			return true
		}
		if line != "" && line[0] != '#' {
			return false
		}
	}
	return false
}

// Primitives cuts a program into self-contained primitives, unless it is small enough to be one.
func Primitives(program *messages.Program) ([]*messages.Program, error) {
	p, err := prog.FromMessage(program)
	if err != nil || p.IsSmall() {
		return []*messages.Program{program}, err
	}
	return packed(p.Split(func(*prog.Call) int { return 1 })), nil
}

// ExportSyz returns a program in syzkaller's text form, with its threads and its
// schedule in comments. The warnings say what syzkaller will not do of it.
func ExportSyz(program *messages.Program, schedule *messages.Schedule) (lines, warnings []string, err error) {
	p, err := prog.FromMessage(program)
	x := syz.Export(p, schedule)
	if x.Calls > syz.MaxCalls {
		warnings = append(warnings, fmt.Sprintf("syzkaller takes only %d calls", syz.MaxCalls))
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(x.Commented))) {
		warnings = append(warnings, name+" is written only as a comment, which fsrace reads back and syzkaller skips")
	}
	for _, name := range slices.Compact(slices.Sorted(slices.Values(x.Inexact))) {
		warnings = append(warnings, name+" is not quite the same for syzkaller, which has 0 for what it reads back")
	}
	return x.Lines, warnings, err
}
