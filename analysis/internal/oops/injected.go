package oops

import (
	"slices"
	"strings"

	"github.com/fsrace/fsrace/messages"
)

// FailedAllocation returns the stack of the last allocation that was made to fail, from its caller on, or nil.
func FailedAllocation(sites *messages.SiteTable, console string) []*messages.Frame {
	at := strings.LastIndex(console, "\n should_fail_ex")
	if at < 0 {
		return nil
	}
	stack := backtrace(sites, console[at:])
	return stack[max(0, slices.IndexFunc(stack, isPastTheCheck)):]
}
