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
)

// Export writes a program, and names the calls that stand in it only as comments.
// Syzkaller has no threads and no delays, so those are comments too. It does not
// wait for the calls of threads other than the first, unless a later call needs them.
func Export(p prog.Prog, schedule *messages.Schedule) (lines, commented []string) {
	lines = append(lines, options)
	if schedule != nil {
		// The library varies its spacing on purpose.
		words := strings.Fields(scheduleComment + " " + prototext.MarshalOptions{}.Format(schedule))
		lines = append(lines, strings.Join(words, " "))
	}
	names := map[*prog.Call]string{}
	written := map[*prog.Call]bool{nil: true}
	needed := p.Needed()
	for _, call := range p {
		if call.Syscall.Returns != 0 {
			names[call] = fmt.Sprint("r", len(names))
		}
		i := slices.IndexFunc(exported, func(t template) bool { return t.syscall == call.Syscall })
		usesComment := slices.ContainsFunc(call.Args, func(a prog.Arg) bool { return !written[a.From] })
		written[call] = i >= 0 && !usesComment
		if !written[call] {
			lines = append(lines, "# fsrace "+text.FormatCall(call, names))
			commented = append(commented, call.Syscall.Name)
			continue
		}
		line := placeholders.ReplaceAllStringFunc(exported[i].text, func(found string) string {
			return found[:1] + fill(found[2:], call, names)
		})
		if names[call] != "" {
			line = names[call] + " = " + line
		} else if call.Thread != p[0].Thread && !needed[call] {
			line += " (async)"
		}
		lines = append(lines, fmt.Sprintf("# fsrace %d:", call.Thread+1), line)
	}
	return lines, commented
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
	s.SkipsUnmount = false
	return &s, nil
}
