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
	hang, deadlock = "hang", "deadlock"
	loop           = "hang: endless loop"
	in, separator  = " in ", " / "
)

var (
	taskLine = regexp.MustCompile(`(?m)^task:(.*?) *state:(\w) .*?\bpid: *(\d+)`)
	// Functions that wait on behalf of any caller are named so, in the file systems too.
	waiting = regexp.MustCompile(`(?:^|_)(?:i?lock|rwsem|down|wait|sleep|schedule|switch)(?:_|$)`)
)

// DeadlockTitle returns the title of a deadlock whose members wait in some functions.
func DeadlockTitle(functions []string) string { return titleOf(deadlock, functions) }

// HangTitle returns the title of a hang that is a crash. Only those of earlier releases have functions.
func HangTitle(functions []string) string { return titleOf(hang, functions) }

// LoopTitle returns the title of a hang in which a function goes round and round.
func LoopTitle(function string) string { return loop + in + function }

func titleOf(kind string, functions []string) string {
	if len(functions) == 0 {
		return kind
	}
	return kind + in + strings.Join(slices.Compact(slices.Sorted(slices.Values(functions))), separator)
}

// Waiters returns the sleepers' functions that a title names, and whether it is that of a hang or a deadlock.
func Waiters(title string) (functions []string, isHang bool) {
	kind, list, named := strings.Cut(title, in)
	if isHang = kind == hang || kind == deadlock; isHang && named {
		functions = strings.Split(list, separator)
	}
	return functions, isHang || kind == loop
}

// Sleepers returns the stacks of the tasks that sleep uninterruptibly as a run hangs.
func Sleepers(run *index.Run) (sleepers []*messages.Backtrace) {
	if run.Outcome != messages.Outcome_OUTCOME_HUNG {
		return nil
	}
	dumps := taskLine.Split(run.Console, -1)[1:]
	for i, task := range taskLine.FindAllStringSubmatch(run.Console, -1) {
		pid, err := strconv.ParseUint(task[3], 10, 32)
		if err == nil && task[2] == "D" {
			frames := backtrace(run.Sites, dumps[i])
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
