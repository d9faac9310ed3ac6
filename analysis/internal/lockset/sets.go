package lockset

import (
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// maxHeld is lockdep's own limit, and then some for bit locks: writeback can
// hold a batch of folios. Past it a context's new locks are not counted.
const maxHeld = 512

// Sets has the lockset of every record of a trace.
type Sets struct {
	all   []*Set // by their numbers
	bySeq []Number
	taken []int32 // the seqs of the Lock records
}

// NewTracker returns one for a valid trace, whose records it must then be given in order.
func NewTracker(t trace.Trace) *Tracker {
	return &Tracker{
		sets: Sets{all: []*Set{nil}, bySeq: make([]Number, len(t))}, sections: readSections(t),
		above: map[step]*Set{}, owners: map[Key]trace.ContextID{},
	}
}

// Sets returns the locksets of the records that have been added, and of those that will be.
func (k *Tracker) Sets() *Sets { return &k.sets }

// Add takes in the next record.
func (k *Tracker) Add(seq int, r *trace.Record) {
	for int(r.Context) >= len(k.held) {
		k.held = append(k.held, 0)
	}
	if r.Kind >= trace.Lock && r.Kind <= trace.SeqCheck && (r.Kind < trace.SeqBegin || k.sections[seq]) {
		k.apply(seq, r)
	}
	k.sets.bySeq[seq] = k.held[r.Context]
}

// At returns the locks that a record's context holds once it is made. With no Sets, nobody holds any.
func (s *Sets) At(seq int) *Set {
	if s == nil {
		return nil
	}
	return s.all[s.bySeq[seq]]
}

// Taken returns the seqs of the Lock records between two others.
func (s *Sets) Taken(from, to int) []int32 {
	first, _ := slices.BinarySearch(s.taken, int32(from))
	n, _ := slices.BinarySearch(s.taken[first:], int32(to))
	return s.taken[first:][:n]
}

// Len is one more than the highest Number.
func (s *Sets) Len() int { return len(s.all) }

// A Tracker follows the locks through a trace.
type Tracker struct {
	sets     Sets
	sections []bool   // by seq: the record opens or closes a sequence read section
	held     []Number // by context
	above    map[step]*Set
	recent   [1 << 10]shortcut       // into above: a context takes the same few locks again and again
	owners   map[Key]trace.ContextID // of bit locks
}

// A step leads from one Set to the next. Without padding, it is hashed in one go.
type step struct {
	lock   Key
	below  Number
	shared uint32
}

type shortcut struct {
	step
	to *Set
}

func (k *Tracker) apply(seq int, r *trace.Record) {
	lock := LockOf(r)
	if r.Kind == trace.Lock {
		k.sets.taken = append(k.sets.taken, int32(seq))
	}
	if r.Kind != trace.Lock && r.Kind != trace.SeqBegin {
		k.drop(r.Context, lock)
	}
	if r.Kind != trace.Unlock && r.Kind != trace.SeqCheck {
		k.take(r.Context, Held{lock, r.Kind != trace.Lock || r.Flags.Has(trace.Shared)})
	}
}

func (k *Tracker) take(context trace.ContextID, held Held) {
	if held.Kind == trace.BitLock {
		// A bit can also be cleared by a plain store, which no hook sees.
		k.drop(context, held.Lock)
		k.owners[held.Key()] = context
	}
	if below := k.sets.all[k.held[context]]; below == nil || below.height < maxHeld {
		k.held[context] = k.push(below, held).number
	}
}

// drop takes a bit lock from whoever has it: buffers and folios are often
// unlocked by the completion of their I/O.
func (k *Tracker) drop(context trace.ContextID, lock Lock) {
	if lock.Kind == trace.BitLock {
		context = k.owners[lock.Key()]
		delete(k.owners, lock.Key())
	}
	if rest, found := k.without(k.sets.all[k.held[context]], lock); found {
		k.held[context] = rest.Number()
	}
}

func (k *Tracker) without(s *Set, lock Lock) (rest *Set, found bool) {
	if s == nil {
		return nil, false
	}
	if s.Lock == lock {
		return s.below, true
	}
	rest, found = k.without(s.below, lock)
	if found {
		rest = k.push(rest, s.Held)
	}
	return rest, found
}

func (k *Tracker) push(below *Set, held Held) *Set {
	to := step{lock: held.Key(), below: below.Number()}
	if held.Shared {
		to.shared = 1
	}
	recent := &k.recent[trace.Spread(uint64(to.lock)+uint64(to.below)<<32, 10)]
	if recent.to != nil && recent.step == to {
		return recent.to
	}
	s := k.above[to]
	if s == nil {
		s = &Set{Held: held, below: below, number: Number(len(k.sets.all)), height: 1}
		if below != nil {
			s.height += below.height
		}
		k.above[to] = s
		k.sets.all = append(k.sets.all, s)
	}
	*recent = shortcut{to, s}
	return s
}

// readSections returns the records that open or close a sequence read section. It looks ahead, because
// a reader is protected only as far as its last check, which may be in another function, or never come.
func readSections(t trace.Trace) (bounds []bool) {
	type reader struct {
		count   trace.Addr
		context trace.ContextID
		returns uint32 // no section outlives its system call
	}
	type section struct{ begin, lastCheck int }
	bounds = make([]bool, len(t))
	open, returns := map[reader]section{}, map[trace.ContextID]uint32{}
	for seq := range t {
		switch r := &t[seq]; r.Kind {
		case trace.SeqBegin:
			open[reader{r.Addr, r.Context, returns[r.Context]}] = section{seq, seq}
		case trace.SeqCheck:
			who := reader{r.Addr, r.Context, returns[r.Context]}
			if s, begun := open[who]; begun {
				bounds[s.lastCheck] = false
				bounds[s.begin], bounds[seq] = true, true
				open[who] = section{s.begin, seq}
			}
		case trace.Return, trace.End:
			returns[r.Context]++
		default:
		}
	}
	return bounds
}
