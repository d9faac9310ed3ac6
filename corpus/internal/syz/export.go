package syz

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/prototext"

	"github.com/fsrace/fsrace/corpus/internal/prog"
	"github.com/fsrace/fsrace/corpus/internal/spec"
	"github.com/fsrace/fsrace/corpus/internal/text"
	"github.com/fsrace/fsrace/messages"
)

const (
	// MaxCalls is the most that syzkaller takes.
	MaxCalls = 40

	// Without "threaded", syzkaller waits even for the calls that are marked async.
	options         = `#{"threaded":true,"repeat":true,"procs":1,"slowdown":1,"sandbox":"none","tmpdir":true}`
	scheduleComment = "# fsrace schedule:"
	stepComment     = "# fsrace step"
)

// Exported is a program in syzkaller's form.
type Exported struct {
	Lines     []string
	Calls     int      // syzkaller's
	Commented []string // our calls that stand in it only as comments
	Inexact   []string // those that read back what the kernel gives, for which it has zeros
}

type exporter struct {
	Exported
	program prog.Prog
	indexes map[*prog.Call]uint32
	names   map[*prog.Call]string
	named   int
	failNth map[int]string // by thread: which allocation of its next call is to fail
}

// Export has threads and delays as comments, since syzkaller has neither. That does not
// wait for the calls of threads other than the first, unless a later call needs them.
func Export(p prog.Prog, schedule *messages.Schedule) Exported {
	x := &exporter{program: p, indexes: p.Indexes(), names: map[*prog.Call]string{}, failNth: map[int]string{}}
	x.Lines = []string{options}
	if schedule != nil {
		// The library varies its spacing on purpose.
		words := strings.Fields(scheduleComment + " " + prototext.MarshalOptions{}.Format(schedule))
		x.Lines = append(x.Lines, strings.Join(words, " "))
	}
	needed := p.Needed()
	for _, call := range p {
		if call.Syscall.Returns != 0 {
			x.names[call] = x.newName()
		}
		x.add(call, call.Thread != p[0].Thread && !needed[call] && x.names[call] == "")
	}
	return x.Exported
}

func (x *exporter) newName() string {
	x.named++
	return fmt.Sprint("r", x.named-1)
}

// add writes a call as one of syzkaller's if there is one like it. Otherwise it has the call as a comment, and then
// its steps, which Import passes over.
func (x *exporter) add(call *prog.Call, async bool) {
	if call.Syscall == spec.FailAlloc {
		x.failNth[call.Thread] = call.Args[0].Text
		x.Lines = append(x.Lines, "# fsrace "+text.FormatCall(call, x.names))
		return
	}
	if i := slices.IndexFunc(exported, func(t template) bool { return t.syscall == call.Syscall }); i >= 0 {
		line := x.fill(exported[i].text, call) + x.properties(call, async)
		if x.names[call] != "" {
			line = x.names[call] + " = " + line
		}
		x.Lines = append(x.Lines, fmt.Sprintf("# fsrace %d:", call.Thread+1), line)
		x.Calls++
		return
	}
	lines, inexact := x.sequence(call), false
	if lines == nil {
		lines, inexact = x.steps(call)
	}
	if len(lines) == 0 {
		x.Commented = append(x.Commented, call.Syscall.Name)
	} else if inexact {
		x.Inexact = append(x.Inexact, call.Syscall.Name)
	}
	if len(lines) > 0 {
		// A later step would overtake one that is not waited for.
		lines[0] += x.properties(call, async && len(lines) == 1 && !strings.Contains(lines[0], " = "))
	}
	x.Lines = append(x.Lines, "# fsrace "+text.FormatCall(call, x.names))
	for _, line := range lines {
		x.Lines = append(x.Lines, line+" "+stepComment)
	}
	x.Calls += len(lines)
}

// properties returns what follows the first line of a call.
func (x *exporter) properties(call *prog.Call, async bool) string {
	var all []string
	if nth := x.failNth[call.Thread]; nth != "" {
		all = append(all, "fail_nth: "+nth)
		delete(x.failNth, call.Thread)
	}
	if async {
		all = append(all, "async")
	}
	if len(all) == 0 {
		return ""
	}
	return " (" + strings.Join(all, ", ") + ")"
}

// A sequence has its own results, from $a on.
var ownResults = regexp.MustCompile(`\$[a-e]\b`)

func (x *exporter) sequence(call *prog.Call) (lines []string) {
	names := map[string]string{}
	for line := range strings.Lines(strings.TrimSpace(sequences[call.Syscall.Name])) {
		line = ownResults.ReplaceAllStringFunc(strings.TrimSpace(line), func(own string) string {
			if names[own] == "" {
				names[own] = x.newName()
			}
			return names[own]
		})
		lines = append(lines, x.fill(line, call))
	}
	return lines
}

func (x *exporter) fill(template string, call *prog.Call) string {
	return placeholders.ReplaceAllStringFunc(template, func(found string) string {
		return found[:1] + fill(found[2:], call, x.names)
	})
}

// A $ that follows a call's name starts its variant.
var placeholders = regexp.MustCompile(`[ ({=]\$\w+`)

var constants = map[string]string{
	"at":     "0xffffffffffffff9c",
	"any":    "0x0",
	"out":    `&AUTO=""/4096`,
	"page":   "0x1000",
	"struct": "&AUTO",
}

func fill(placeholder string, call *prog.Call, names map[*prog.Call]string) string {
	if constant, isConstant := constants[placeholder]; isConstant {
		return constant
	}
	role := strings.TrimRight(placeholder, "0123456789")
	i, _ := strconv.Atoi(placeholder[len(role):])
	switch arg := call.Args[i]; {
	case role == "in" || role == "out":
		return fmt.Sprintf(`&AUTO=""/%d`, arg.Number)
	case role == "name":
		return "&AUTO=@random={" + strings.Join(quoteName(arg.Text), ", ") + "}"
	case role == "path":
		return "&AUTO=" + quote("./"+arg.From.Path()+"\x00")
	case arg.Kind == spec.Descriptor:
		return names[arg.From]
	case arg.IsPath() && arg.Text != ".":
		return "&AUTO=" + quote("./"+arg.Text+"\x00")
	case arg.IsText():
		return "&AUTO=" + quote(arg.Text+"\x00")
	default:
		return fmt.Sprintf("%#x", uint64(arg.Number))
	}
}

// quoteName gives the namespace of an attribute, and the rest of its name.
func quoteName(name string) []string {
	cut := strings.Index(name, ".") + 1
	return []string{quote(name[:cut]), quote(name[cut:] + "\x00")}
}

func quote(text string) string {
	var quoted strings.Builder
	for _, b := range []byte(text) {
		if b < ' ' || b > '~' || b == '\'' || b == '\\' {
			fmt.Fprintf(&quoted, `\x%02x`, b)
		} else {
			quoted.WriteByte(b)
		}
	}
	return "'" + quoted.String() + "'"
}

// parseSchedule keeps the delays, the turns and the disk's latency. The holds and parks name addresses in one
// build of one kernel, and what cuts a run short is of use only with them.
func parseSchedule(text string) (*messages.Schedule, error) {
	var s messages.Schedule
	err := prototext.Unmarshal([]byte(text), &s)
	if err != nil || s.MaxDelay > 64 || s.NapUs > 10_000 || s.MeanGap > 1<<24 || s.DiskLatencyUs > 1_000_000 {
		return nil, errors.New("this is no schedule that `fsrace export` writes: delete the line")
	}
	s.Holds = nil
	s.Coda = 0
	s.Deadline = 0
	s.SkipsMount, s.SkipsUnmount, s.SkipsHead, s.Head, s.PassesOver = false, false, false, 0, false
	return &s, nil
}
