package oops

import (
	"maps"
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A task is a sleeper, with its locks as the trace ends.
type task struct {
	*messages.Backtrace
	claims     []claim // the first made first
	lastAccess int
	awaits     *claim // nil if it waits for something else than a lock
}

// A claim is a lock that a task has or waits for. The trace records it before the wait.
type claim struct {
	lockset.Held
	seq int
}

func (c claim) conflicts(other claim) bool {
	return c.Lock == other.Lock && (!c.Shared || !other.Shared)
}

// rootsOf leaves out the sleepers that only queue behind others, since those differ from run to run.
// It returns those that wait for each other's locks, or else those at the head of a queue, or else all.
func rootsOf(sleepers []*messages.Backtrace, run *index.Run) (roots []*messages.Backtrace) {
	tasks := tasksOf(sleepers, run)
	for _, k := range tasks {
		k.awaits = k.awaited(tasks)
	}
	awaited := blockersOf(tasks, tasks)
	cycle := awaited
	for range tasks {
		cycle = blockersOf(cycle, tasks)
	}
	for _, k := range awaited {
		if slices.Contains(cycle, k) || len(cycle) == 0 && k.awaits == nil {
			roots = append(roots, k.Backtrace)
		}
	}
	if len(roots) == 0 {
		return sleepers
	}
	return roots
}

func tasksOf(sleepers []*messages.Backtrace, run *index.Run) []*task {
	byPID, byContext := map[uint32]*task{}, map[trace.ContextID]*task{}
	for _, sleeper := range sleepers {
		byPID[sleeper.Pid] = &task{Backtrace: sleeper}
	}
	t, last := run.Trace, map[*task]int{}
	for seq := range t {
		r := &t[seq]
		if r.Kind == trace.Begin && (r.Family() == trace.Task || r.Family() == trace.Work) {
			byContext[r.Context] = byPID[r.Size]
		}
		if k := byContext[r.Context]; k != nil {
			last[k] = seq
			if r.Kind == trace.Access {
				k.lastAccess = seq
			}
		}
	}
	for k, seq := range last {
		for held := range run.Locks.At(seq).All() {
			k.claims = slices.Insert(k.claims, 0, claim{held, claimedAt(t, seq, held.Lock)})
		}
	}
	return slices.Collect(maps.Keys(last))
}

func claimedAt(t trace.Trace, from int, lock lockset.Lock) int {
	for seq := from; seq >= 0; seq-- {
		if r := &t[seq]; r.Kind == trace.Lock && r.Context == t[from].Context && lockset.LockOf(r) == lock {
			return seq
		}
	}
	return 0
}

// awaited returns the first lock since the task's last access that another has, or asked for earlier.
func (k *task) awaited(tasks []*task) *claim {
	for i, wanted := range k.claims {
		ahead := func(other *task) bool {
			return other != k && slices.ContainsFunc(other.claims, func(c claim) bool {
				return c.conflicts(wanted) && (c.seq < wanted.seq || c.seq < other.lastAccess)
			})
		}
		if wanted.seq > k.lastAccess && slices.ContainsFunc(tasks, ahead) {
			return &k.claims[i]
		}
	}
	return nil
}

// blockersOf returns the tasks that have a lock for which one of some others waits.
// A reader waits for the lock's other readers too, since a writer is queued between.
func blockersOf(waiters, tasks []*task) (blockers []*task) {
	for _, k := range tasks {
		if slices.ContainsFunc(waiters, func(w *task) bool { return w.awaits != nil && k.has(w.awaits.Lock) }) {
			blockers = append(blockers, k)
		}
	}
	return blockers
}

func (k *task) has(lock lockset.Lock) bool {
	return slices.ContainsFunc(k.claims, func(c claim) bool {
		return c.Lock == lock && (k.awaits == nil || c.seq < k.awaits.seq)
	})
}
