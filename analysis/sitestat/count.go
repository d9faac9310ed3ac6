// Package sitestat counts a run's accesses by site, field and locks. The counts show which
// lock the code means to guard a field with, and which calls of a program use that field.
package sitestat

import (
	"hash/crc32"
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Count returns a run's counts. What the mount and the unmount do follows no locking rule, and counts as initialising.
func Count(run *index.Run) (stats []*messages.SiteStat) {
	count(run, func(_ uint32, mounting bool, stat *messages.SiteStat) {
		stat.Initialising = stat.Initialising || mounting
		stats = append(stats, stat)
	})
	return stats
}

// count hands over each count as it begins, with the call that begins it.
func count(run *index.Run, found func(call uint32, mounting bool, stat *messages.SiteStat)) {
	k := counter{
		Run: run, found: found, counts: map[class]*messages.SiteStat{}, takenAt: map[lockset.Key]int{},
		named: make([]*lockNames, run.Locks.Len()), visited: map[objectWord]bool{},
		shared: make([]bool, len(run.Trace)),
	}
	k.named[0] = &lockNames{}
	for seq := range run.Trace {
		if r := &run.Trace[seq]; r.Kind == trace.Access {
			k.count(seq, r)
		} else {
			k.apply(seq, r)
		}
	}
}

type counter struct {
	*index.Run
	found    func(call uint32, mounting bool, stat *messages.SiteStat)
	counts   map[class]*messages.SiteStat
	recent   [1 << 12]cached // spares most accesses the naming of their field, and the map
	calls    trace.Calls
	mounter  trace.ContextID // while it mounts or unmounts
	takenAt  map[lockset.Key]int
	named    []*lockNames        // by the number of a lockset
	visited  map[objectWord]bool // the words of new objects that a second context has touched
	shared   []bool              // by Alloc: the object has such a word
	returned []int               // by context: its last return from a system call
}

type objectWord struct {
	alloc int
	word  trace.Addr
}

// A class is the accesses that are counted together.
type class struct {
	field *fields.Field
	circumstances
}

type circumstances struct {
	locks        *lockNames
	pc           trace.PC
	flags        trace.Flags
	initialising bool
	mounting     bool
}

// A cached is the count that a recent access went to.
type cached struct {
	place fields.Place
	circumstances
	stat *messages.SiteStat
}

func (k *counter) count(seq int, r *trace.Record) {
	place := k.LikelyPlace(seq)
	how := circumstances{
		locks: k.names(k.Locks.At(seq)), pc: r.PC, flags: r.Flags & (trace.Write | trace.Marked),
		initialising: k.initialising(seq), mounting: r.Context == k.mounter,
	}
	recent := &k.recent[(place.Hash()+how.locks.hash)%uint32(len(k.recent))]
	if recent.place != place || recent.circumstances != how {
		*recent = cached{place, how, k.statOf(class{k.LikelyField(seq), how}, r.Context)}
	}
	recent.stat.Count++
}

func (k *counter) statOf(c class, context trace.ContextID) *messages.SiteStat {
	stat := k.counts[c]
	if stat == nil {
		stat = &messages.SiteStat{
			Pc: uint32(c.pc), Field: c.field.Name, Writes: c.flags.Has(trace.Write), Marked: c.flags.Has(trace.Marked),
			Initialising: c.initialising, Locks: c.locks.sorted,
		}
		k.counts[c] = stat
		k.found(k.calls.Of(context), c.mounting, stat)
	}
	return stat
}

// lockNames is a node in a tree of stacks of locks, so that equal names are one pointer.
type lockNames struct {
	sorted []string
	above  map[string]*lockNames
	hash   uint32
}

func (n *lockNames) with(name string) *lockNames {
	if slices.Contains(n.sorted, name) {
		return n
	}
	if n.above == nil {
		n.above = map[string]*lockNames{}
	}
	if n.above[name] == nil {
		n.above[name] = &lockNames{
			sorted: slices.Sorted(slices.Values(append([]string{name}, n.sorted...))),
			hash:   crc32.Update(n.hash, crc32.IEEETable, []byte(name)),
		}
	}
	return n.above[name]
}

func (k *counter) apply(seq int, r *trace.Record) {
	k.calls.Apply(r)
	switch r.Kind {
	case trace.Lock, trace.SeqBegin:
		k.takenAt[lockset.LockOf(r).Key()] = seq
	case trace.Begin:
		k.returned = append(k.returned, make([]int, max(0, int(r.Context)+1-len(k.returned)))...)
	case trace.Syscall:
		if r.Size >= trace.Mount {
			k.mounter = r.Context
		}
	case trace.Return:
		k.returned[r.Context] = seq
		if r.Size >= trace.Mount {
			k.mounter = 0
		}
	default:
	}
}

func (k *counter) names(locks *lockset.Set) *lockNames {
	if k.named[locks.Number()] == nil {
		name := k.LockName(k.takenAt[locks.Key()])
		if locks.Shared {
			name += messages.SharedSuffix
		}
		k.named[locks.Number()] = k.names(locks.Below()).with(name)
	}
	return k.named[locks.Number()]
}

// A field needs no lock while only the call that allocated its object has touched it. Others come to
// a new object long before it is ready, but only to its links, as they put their own on the same lists.
func (k *counter) initialising(seq int) bool {
	r, alloc := &k.Trace[seq], k.Object(seq).Alloc
	if alloc == fields.None || k.returned[k.Trace[alloc].Context] > alloc {
		return false
	}
	word := objectWord{alloc, r.Addr &^ 7}
	byMaker := r.Context == k.Trace[alloc].Context
	if !byMaker {
		k.shared[alloc] = true
		k.visited[word] = true
	}
	return byMaker && (!k.shared[alloc] || !k.visited[word])
}
