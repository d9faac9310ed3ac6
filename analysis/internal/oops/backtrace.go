// Package oops reads what a failing kernel prints: a warning, an oops, a panic, an error, or the tasks of a hang.
package oops

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// codeAddress is how the kernel prints one: symbol+offset/size.
const codeAddress = `([\w.]+)\+0x([0-9a-f]+)/0x([0-9a-f]+)`

var (
	// The unwinder puts a question mark before a frame that it only guesses, and such a one does not match.
	stackLine = regexp.MustCompile(`(?m)^(RIP: 0010:| )` + codeAddress)
	endOfDump = regexp.MustCompile(`(?m)^ </TASK>|^Kernel panic|^Sending NMI`)

	runtimeName = regexp.MustCompile(`^(?:__tsan_|_*kcsan_|fsrace_|__sanitizer_|record_range$|meet$)`)
)

// backtrace returns the first stack in some text, without the frames of fsrace's
// runtime. That reads what an access is about to, and so faults in its place.
func backtrace(sites *messages.SiteTable, text string) []*messages.Frame {
	frames, _ := readStack(sites, text)
	return frames
}

// readStack also reports whether it left any out.
func readStack(sites *messages.SiteTable, text string) (frames []*messages.Frame, inRuntime bool) {
	lines := stackLine.FindAllStringSubmatchIndex(text, -1)
	if len(lines) == 0 {
		return nil, false
	}
	text = text[lines[0][0]:]
	if end := endOfDump.FindStringIndex(text); end != nil {
		text = text[:end[0]]
	}
	// The registers come before the stack, and may come again within it.
	for _, line := range slices.CompactFunc(stackLine.FindAllStringSubmatch(text, -1), isSameRegisters) {
		called := symbolise(sites, line[2], hex(line[3]), hex(line[4]), line[1] == " ")
		if isRuntime(called[len(called)-1]) {
			inRuntime = true
		} else {
			frames = append(frames, called...)
		}
	}
	return frames, inRuntime
}

func isSameRegisters(a, b []string) bool { return a[1] != " " && a[0] == b[0] }

func hex(digits string) uint32 {
	n, _ := strconv.ParseUint(digits, 16, 32) // one that is too large lies in no symbol
	return uint32(n)
}

// symbolise returns the frames at an address, or one with no line if the table does not have it.
func symbolise(sites *messages.SiteTable, symbol string, offset, size uint32, isReturn bool) []*messages.Frame {
	start, known := sites.Symbol(symbol, size)
	if !isReturn {
		offset++
	}
	if frames := sites.Frames(start + offset); known && offset <= size && len(frames) > 0 {
		return frames
	}
	return []*messages.Frame{{Function: functionOf(symbol)}}
}

// functionOf drops the suffix of a compiler's clone, such as f.isra.0 or f.cold.
func functionOf(symbol string) string {
	function, _, _ := strings.Cut(symbol, ".")
	return function
}

func isRuntime(frame *messages.Frame) bool {
	// The planted cases lie beside the runtime, and are code under test.
	name, beside := strings.CutPrefix(frame.File, "kernel/kcsan/")
	return beside && !strings.HasPrefix(name, "planted") || runtimeName.MatchString(frame.Function)
}

// Enclosing names the function that the first of some frames is inlined into.
func Enclosing(frames []*messages.Frame) string {
	for _, frame := range frames {
		if !frame.Inlined {
			return frame.Function
		}
	}
	return ""
}

func isUnder(frame *messages.Frame, prefixes ...string) bool {
	return slices.ContainsFunc(prefixes, func(prefix string) bool { return strings.HasPrefix(frame.File, prefix) })
}
