package analysis

import (
	"hash/crc32"
	"slices"

	"github.com/fsrace/fsrace/analysis/internal/fields"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/analysis/internal/scene"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Census counts the accesses of a valid trace by site, field and the names of their locks.
// What the mount and the unmount do follows no locking rule, and counts as initialising.
func (c *Checker) Census(t trace.Trace) (stats []*messages.SiteStat) {
	c.Examine(t).census(func(_ uint32, mounting bool, stat *messages.SiteStat) {
		stat.Initialising = stat.Initialising || mounting
		stats = append(stats, stat)
	})
	return stats
}

// census hands over each count as it begins, with the call that begins it.
func (e *Examination) census(found func(call uint32, mounting bool, stat *messages.SiteStat)) {
	run, t := e.run, e.run.Trace
	k := census{Run: run, found: found, counts: map[class]*messages.SiteStat{}, takenAt: map[lockset.Key]int{}, named: make([]*lockNames, run.Locks.Len())}
	k.named[0], k.visited, k.shared = &lockNames{}, map[objectWord]bool{}, make([]bool, len(t))
	for seq := range t {
		if r := &t[seq]; r.Kind == trace.Access {
			k.count(seq, r)
		} else {
			k.apply(seq, r)
		}
	}
}

type census struct {
	*scene.Run
	found    func(call uint32, mounting bool, stat *messages.SiteStat)
	counts   map[class]*messages.SiteStat
	recent   [1 << 12]likeness // spares most accesses the naming of their field, and the map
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

type likeness struct {
	place fields.Place
	circumstances
	stat *messages.SiteStat
}

func (k *census) count(seq int, r *trace.Record) {
	place, how := k.LikelyPlace(seq), circumstances{
		locks: k.names(k.Locks.At(seq)), pc: r.PC, flags: r.Flags & (trace.Write | trace.Marked),
		initialising: k.initialising(seq), mounting: r.Context == k.mounter,
	}
	recent := &k.recent[(place.Hash()+how.locks.hash)%uint32(len(k.recent))]
	if recent.place != place || recent.circumstances != how {
		*recent = likeness{place, how, k.statOf(class{k.LikelyField(seq), how}, r.Context)}
	}
	recent.stat.Count++
}

func (k *census) statOf(c class, context trace.ContextID) *messages.SiteStat {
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
		n.above[name] = &lockNames{sorted: slices.Sorted(slices.Values(append([]string{name}, n.sorted...))), hash: crc32.Update(n.hash, crc32.IEEETable, []byte(name))}
	}
	return n.above[name]
}

func (k *census) apply(seq int, r *trace.Record) {
	switch k.calls.Apply(r); r.Kind {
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

func (k *census) names(locks *lockset.Set) *lockNames {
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
func (k *census) initialising(seq int) bool {
	r, alloc := &k.Trace[seq], k.Object(seq).Alloc
	if alloc == fields.None || k.returned[k.Trace[alloc].Context] > alloc {
		return false
	}
	word, byMaker := objectWord{alloc, r.Addr &^ 7}, r.Context == k.Trace[alloc].Context
	if !byMaker {
		k.shared[alloc], k.visited[word] = true, true
	}
	return byMaker && (!k.shared[alloc] || !k.visited[word])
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
		for taken >= 0 && (t[taken].Kind != trace.Lock || lockset.LockOf(&t[taken]) != lockset.LockOf(&t[seq])) {
			taken--
		}
		if taken < 0 {
			taken = seq
		}
		name := run.LockNameAt(t[seq].PC, taken)
		sites = append(sites, &messages.LockSite{Pc: uint32(t[seq].PC), Class: t[seq].Size, Name: name})
	}
	return sites
}
