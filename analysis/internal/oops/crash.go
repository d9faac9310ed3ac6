package oops

import (
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

var (
	// Older kernels begin with the processor and the task. Newer ones end so, and may begin with the condition.
	warning = regexp.MustCompile(`(?m)^WARNING: (?:CPU: \d+ PID: \d+ at |\[.*\] )?(\S+:\d+) (?:at )?` + codeAddress)
	// The first line of each way in which the guest stops. Other lines that begin with BUG or WARNING do not stop it.
	headline = regexp.MustCompile(warning.String() +
		`|^BUG: (?:kernel NULL pointer dereference|unable to handle page fault)` +
		`|^kernel BUG at \S+!|^\w.*: [0-9a-f]{4} \[#\d+\]|^Kernel panic.*`)
	// What differs between two runs that fail alike: a trap's error code and address, and a panic's values.
	trapDetails = regexp.MustCompile(`(?:,.*)?: [0-9a-f]{4} \[#\d+\]`)
	value       = regexp.MustCompile(`\b(?:0x[0-9a-f]+|[0-9a-f]{16}|\d+)\b`)

	// XFS and btrfs print this, and then warn or trap.
	assertion = regexp.MustCompile(`[Aa]ssertion failed: (.*?)(?: :: -?\d+)?, ` +
		`(?:file: (\S+), line: |in (\S+):)(\d+)`)
	panicking = regexp.MustCompile(`^_*(?:v?panic|dump_stack\w*|check_panic_on_warn)$`)
)

// Crash returns the title of a warning, an oops or a panic, and the stack of the task that failed.
// A title is the same on every version of Linux, and its only number is that of a source line.
func Crash(sites *messages.SiteTable, console string) (title string, stack []*messages.Frame) {
	at := headline.FindStringIndex(console)
	if at == nil {
		return "crash with no message", nil
	}
	first := console[at[0]:at[1]]
	// This complaint ends in a panic of the scheduler's, whose title would be the same for every caller.
	if strings.Contains(first, "scheduling while atomic") {
		if own, caller := Complaint(sites, console); own != "" {
			return own, caller
		}
	}
	stack = backtrace(sites, console[at[0]:])
	if own, below := failedAssertion(console[:at[0]], first, stack); own != "" {
		return own, below
	}
	title, named := summary(first)
	if function := culprit(stack); function != "" && function != named {
		title += " in " + function
	}
	return title, stack
}

// Stopped reports whether the kernel had begun to fail by itself, before the NMI with which the host ends a hang.
func Stopped(console string) bool {
	own, _, _ := strings.Cut(console, "NMI received for unknown reason")
	first := headline.FindString(own)
	return first != "" && !strings.Contains(first, "NMI")
}

// summary returns the lasting part of a headline, and the function that it names.
func summary(headline string) (text, function string) {
	if match := warning.FindStringSubmatch(headline); match != nil {
		function = functionOf(match[2])
		return fmt.Sprintf("WARNING: at %s %s", match[1], function), function
	}
	if strings.HasPrefix(headline, "Kernel panic") {
		return strings.TrimSpace(value.ReplaceAllString(headline, "N")), ""
	}
	return trapDetails.ReplaceAllString(headline, ""), ""
}

// failedAssertion gives its own title to an assertion that fails in a helper, whose line all others share.
// It returns none for any other failure.
func failedAssertion(before, headline string, stack []*messages.Frame) (title string, below []*messages.Frame) {
	all := assertion.FindAllStringSubmatch(before, -1)
	if len(all) == 0 {
		return "", nil
	}
	last := all[len(all)-1]
	condition, place := last[1], last[2]+last[3]+":"+last[4]
	helper := slices.IndexFunc(stack, func(f *messages.Frame) bool { return !f.Inlined })
	if strings.Contains(headline, place) || helper < 0 {
		return "", nil
	}
	below = stack[helper+1:]
	return fmt.Sprintf("assertion failed: %s at %s in %s", condition, place, Enclosing(below)), below
}

// Fault returns a stack from the line at fault on. What fails in the kernel's
// library, as a list or a reference count does, is the fault of its caller.
func Fault(stack []*messages.Frame) []*messages.Frame {
	for i, frame := range stack {
		outer := stack[i:]
		for len(outer) > 1 && outer[0].Inlined {
			outer = outer[1:]
		}
		shared := isUnder(outer[0], "lib/", "arch/", "kernel/locking/", "kernel/panic.c")
		if !shared && !panicking.MatchString(frame.Function) {
			return stack[i:]
		}
	}
	return stack
}

func culprit(stack []*messages.Frame) string { return Enclosing(Fault(stack)) }

// stackDump matches one after which the kernel went on, as it does when an allocation is made to fail.
var stackDump = regexp.MustCompile(`(?ms)^CPU: \d+ .*?^ </TASK>$`)

// Message returns the line with which the kernel began to fail, after the few that it printed
// last. Those often say what was wrong. A hang has no such line, and so no message.
func Message(console string) []string {
	const before = 6
	at := headline.FindStringIndex(console)
	if at == nil {
		at = complaint.FindStringIndex(console)
	}
	if at == nil {
		_, at = findFSError(console)
	}
	if at == nil {
		return nil
	}
	rest, _, _ := strings.Cut(console[at[1]:], "\n")
	earlier := stackDump.ReplaceAllString(console[:at[0]], "")
	lines := slices.DeleteFunc(strings.Split(earlier+console[at[0]:at[1]]+rest, "\n"), func(line string) bool {
		return strings.TrimSpace(line) == "" || strings.Contains(line, "[ cut here ]")
	})
	return lines[max(0, len(lines)-1-before):]
}
