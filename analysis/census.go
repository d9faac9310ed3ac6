package analysis

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Census counts the accesses of a valid trace by site, field and the names of their locks.
func (c *Checker) Census(t trace.Trace) (stats []*messages.SiteStat) {
	c.census(t, func(_ uint32, stat *messages.SiteStat) { stats = append(stats, stat) })
	return stats
}

// census hands over each count as it begins, with the call that begins it.
func (c *Checker) census(t trace.Trace, found func(call uint32, stat *messages.SiteStat)) {
	type key struct {
		field        *fields.Field
		locks        *lockNames
		pc           trace.PC
		flags        trace.Flags
		initialising bool
	}
	k := census{Run: c.kernel.Run(t), takenAt: map[lockset.Lock]int{}, named: map[*lockset.Set]*lockNames{nil: {}}, shared: map[int]bool{}}
	locks, counts := lockset.NewTracker(t), map[key]*messages.SiteStat{}
	for seq, r := range t {
		if locks.Apply(seq, r); r.Kind != trace.Access {
			k.apply(seq, r)
			continue
		}
		field := k.LikelyField(seq)
		this := key{field, k.names(locks.Of(r.Context)), r.PC, r.Flags & (trace.Write | trace.Marked), k.initialising(seq)}
		stat := counts[this]
		if stat == nil {
			stat = &messages.SiteStat{
				Pc: uint32(r.PC), Field: field.Name, Writes: r.Writes(), Marked: r.Flags.Has(trace.Marked),
				Initialising: this.initialising, Locks: this.locks.sorted,
			}
			counts[this] = stat
			found(k.calls.Of(r.Context), stat)
		}
		stat.Count++
	}
}

type census struct {
	*scene.Run
	calls    trace.Calls
	takenAt  map[lockset.Lock]int
	named    map[*lockset.Set]*lockNames
	shared   map[int]bool // by Alloc: a second context has touched the object
	returned []int        // by context: its last return from a system call
}

// lockNames is a node in a tree of stacks of locks, so that equal names are one pointer.
type lockNames struct {
	sorted []string
	above  map[string]*lockNames
}

func (n *lockNames) with(name string) *lockNames {
	if slices.Contains(n.sorted, name) {
		return n
	}
	if n.above == nil {
		n.above = map[string]*lockNames{}
	}
	if n.above[name] == nil {
		n.above[name] = &lockNames{sorted: slices.Sorted(slices.Values(append([]string{name}, n.sorted...)))}
	}
	return n.above[name]
}

func (k *census) apply(seq int, r trace.Record) {
	switch k.calls.Apply(&r); r.Kind {
	case trace.Lock, trace.SeqBegin:
		k.takenAt[lockset.LockOf(r)] = seq
	case trace.Begin:
		k.returned = append(k.returned, make([]int, max(0, int(r.Context)+1-len(k.returned)))...)
	case trace.Return:
		k.returned[r.Context] = seq
	default:
	}
}

func (k *census) names(locks *lockset.Set) *lockNames {
	if k.named[locks] == nil {
		name := k.LockName(k.takenAt[locks.Lock])
		if locks.Shared {
			name += messages.SharedSuffix
		}
		k.named[locks] = k.names(locks.Below()).with(name)
	}
	return k.named[locks]
}

// An object needs no lock while only the call that allocated it knows of it.
func (k *census) initialising(seq int) bool {
	alloc, context := k.Object(seq).Alloc, k.Trace[seq].Context
	if alloc == fields.None || k.returned[k.Trace[alloc].Context] > alloc || k.shared[alloc] {
		return false
	}
	if k.Trace[alloc].Context != context {
		k.shared[alloc] = true
	}
	return !k.shared[alloc]
}

// LockSites names the locks that some records of a valid trace take, downgrade or drop.
func (c *Checker) LockSites(t trace.Trace, seqs []int) (sites []*messages.LockSite) {
	if len(seqs) == 0 {
		return nil
	}
	run := c.kernel.Run(t)
	for _, seq := range seqs {
		// Only the line that takes a lock is sure to name it, so the others go by that one.
		taken := seq
		for taken >= 0 && (t[taken].Kind != trace.Lock || lockset.LockOf(t[taken]) != lockset.LockOf(t[seq])) {
			taken--
		}
		if taken < 0 {
			taken = seq
		}
		sites = append(sites, &messages.LockSite{Pc: uint32(t[seq].PC), Class: t[seq].Size, Name: run.LockName(taken)})
	}
	return sites
}
