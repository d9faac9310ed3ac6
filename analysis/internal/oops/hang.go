package oops

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
)

const (
	hangPrefix = "hang in "
	separator  = " / "
)

var (
	taskLine = regexp.MustCompile(`(?m)^task:(.*?) *state:(\w) .*?\bpid: *(\d+)`)
	// Functions that wait on behalf of any caller are named so, in the file systems too.
	waiting = regexp.MustCompile(`(?:^|_)(?:i?lock|rwsem|down|wait|sleep|schedule|switch)(?:_|$)`)
)

// Hang returns the title of a hang, and the stacks of the tasks that sleep in it. The title
// has the functions in which those wait that hold up the rest, whichever was printed first.
// The trace may be empty.
func Hang(run *index.Run) (title string, sleepers []*messages.Backtrace) {
	sleepers = sleepersOf(run.Sites, run.Console)
	var functions []string
	for _, sleeper := range rootsOf(sleepers, run) {
		if waiter := Waiter(sleeper.Frames); waiter != nil {
			functions = append(functions, waiter.Function)
		}
	}
	if len(functions) == 0 {
		// A spinning guest is interrupted at no fixed place, so that makes no title.
		return "hang", sleepers
	}
	slices.Sort(functions)
	return hangPrefix + strings.Join(slices.Compact(functions), separator), sleepers
}

// Waiters returns the functions that a title of Hang names, and whether the title is that of a hang.
func Waiters(title string) (functions []string, isHang bool) {
	if list, named := strings.CutPrefix(title, hangPrefix); named {
		return strings.Split(list, separator), true
	}
	return nil, title == "hang"
}

func sleepersOf(sites *messages.SiteTable, console string) (sleepers []*messages.Backtrace) {
	dumps := taskLine.Split(console, -1)[1:]
	for i, task := range taskLine.FindAllStringSubmatch(console, -1) {
		pid, err := strconv.ParseUint(task[3], 10, 32)
		if err == nil && task[2] == "D" {
			frames := backtrace(sites, dumps[i])
			sleepers = append(sleepers, &messages.Backtrace{Task: task[1], Pid: uint32(pid), Frames: frames})
		}
	}
	return sleepers
}

// Waiter returns the frame of a sleeper's stack that says what it waits for: the
// first that is not the scheduler's, a lock's or a helper's. It returns nil if there is none.
func Waiter(stack []*messages.Frame) *messages.Frame {
	for _, frame := range stack {
		generic := isUnder(frame, "arch/", "include/", "lib/", "kernel/sched/", "kernel/locking/", "kernel/time/",
			"kernel/rcu/", "kernel/workqueue.c")
		if !generic && !waiting.MatchString(frame.Function) {
			return frame
		}
	}
	return nil
}
