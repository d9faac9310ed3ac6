package crash

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/oops"
	"github.com/fsrace/fsrace/messages"
)

// Earlier releases stored a deadlock as a crash with the title "hang in f / g". Those are still sought.

// hangOf returns a run's hang as such a crash, named after all of its sleepers. It is nil if none sleeps.
func hangOf(run *index.Run) *messages.Finding {
	crash := &messages.Crash{Fs: run.FS, Console: run.Console, Request: run.Request, Backtraces: oops.Sleepers(run)}
	if len(crash.Backtraces) == 0 {
		return nil
	}
	var functions []string
	for _, sleeper := range crash.Backtraces {
		if waiter := oops.Waiter(sleeper.Frames); waiter != nil {
			crash.Sites = append(crash.Sites, waiter)
			functions = append(functions, waiter.Function)
		}
	}
	crash.Title = oops.HangTitle(functions)
	return crash.AsFinding()
}

// hangsAgain returns the stored hang if it recurs. Either title may name more tasks than the other, which only queue.
func hangsAgain(run *index.Run, quarry *messages.Quarry) *messages.Finding {
	sought, _ := oops.Waiters(quarry.Signature)
	found := hangOf(run)
	seen := found.GetFunctions()
	if len(sought) == 0 || len(seen) == 0 || !includes(seen, sought) && !includes(sought, seen) {
		return nil
	}
	found.Title = quarry.Title
	return found
}

func includes(all, some []string) bool {
	return !slices.ContainsFunc(some, func(function string) bool { return !slices.Contains(all, function) })
}
