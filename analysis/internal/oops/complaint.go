package oops

import (
	"regexp"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// complaint matches the reports after which the kernel goes on. What follows the match differs from run to run.
var complaint = regexp.MustCompile(`(?m)^BUG: (?:sleeping function called from invalid context` +
	`|scheduling while atomic|Bad page (?:state|cache|map)|Bad rss-counter state|workqueue leaked` +
	`|(?:spinlock|rwlock) (?:bad magic|recursion|cpu recursion|already unlocked|wrong owner|wrong CPU))`)

// Complaint returns the title of the first such report, and its stack from the caller at fault on.
// The title is empty if there is none, or if fsrace's runtime brought it about.
func Complaint(sites *messages.SiteTable, console string) (title string, stack []*messages.Frame) {
	at := complaint.FindStringIndex(console)
	if at == nil {
		return "", nil
	}
	title = console[at[0]:at[1]]
	stack, inRuntime := readStack(sites, console[at[0]:])
	if inRuntime {
		return "", nil
	}
	if caller := slices.IndexFunc(stack, isPastTheCheck); caller >= 0 {
		stack = stack[caller:]
		title += " in " + stack[0].Function
	}
	return title, stack
}

// isPastTheCheck leaves out the scheduler, the locks and the allocators, which check on behalf of their callers.
func isPastTheCheck(frame *messages.Frame) bool {
	if isUnder(frame, "mm/shmem.c", "kernel/kcsan/planted") {
		return true
	}
	return !isUnder(frame, "arch/", "include/", "lib/", "kernel/", "mm/") && !panicking.MatchString(frame.Function)
}
