package lockset

import "github.com/fsrace/fsrace/messages/trace"

// maxHeld is lockdep's own limit, and then some for bit locks: writeback can
// hold a batch of folios. Past it a context's new locks are not counted.
const maxHeld = 512

// A Tracker knows each context's locks, as of the last record applied.
type Tracker struct {
	contexts []holder
	sets     map[Set]*Set
	owners   map[Lock]trace.ContextID // of bit locks
	sections map[int]bool             // the records that open or close a sequence read section
}

type holder struct {
	set  *Set
	held int
}

// NewTracker returns a Tracker for a valid trace, whose records it must be given in order.
func NewTracker(t trace.Trace) *Tracker {
	return &Tracker{sets: map[Set]*Set{}, owners: map[Lock]trace.ContextID{}, sections: readSections(t)}
}

// Of returns the locks that a context holds.
func (t *Tracker) Of(context trace.ContextID) *Set { return t.holder(context).set }

func (t *Tracker) holder(context trace.ContextID) *holder {
	for int(context) >= len(t.contexts) {
		t.contexts = append(t.contexts, holder{})
	}
	return &t.contexts[context]
}

// Apply takes in one record, of any kind.
func (t *Tracker) Apply(seq int, r trace.Record) {
	switch {
	case r.Kind == trace.Lock:
		t.take(r.Context, Held{LockOf(r), r.Flags.Has(trace.Shared)})
	case r.Kind == trace.Unlock, r.Kind == trace.SeqCheck && t.sections[seq]:
		t.drop(r.Context, LockOf(r))
	case r.Kind == trace.Downgrade:
		t.drop(r.Context, LockOf(r))
		t.take(r.Context, Held{LockOf(r), true})
	case r.Kind == trace.SeqBegin && t.sections[seq]:
		t.take(r.Context, Held{LockOf(r), true})
	}
}

func (t *Tracker) take(context trace.ContextID, held Held) {
	if held.Kind == trace.BitLock {
		// A bit can also be cleared by a plain store, which no hook sees.
		t.drop(context, held.Lock)
		t.owners[held.Lock] = context
	}
	if h := t.holder(context); h.held < maxHeld {
		h.set = t.push(h.set, held)
		h.held++
	}
}

// drop takes a bit lock from whoever has it: buffers and folios are often
// unlocked by the completion of their I/O.
func (t *Tracker) drop(context trace.ContextID, lock Lock) {
	if lock.Kind == trace.BitLock {
		context = t.owners[lock]
		delete(t.owners, lock)
	}
	h := t.holder(context)
	if rest, found := t.without(h.set, lock); found {
		h.set = rest
		h.held--
	}
}

func (t *Tracker) without(s *Set, lock Lock) (rest *Set, found bool) {
	if s == nil {
		return nil, false
	}
	if s.Lock == lock {
		return s.below, true
	}
	if rest, found = t.without(s.below, lock); found {
		rest = t.push(rest, s.Held)
	}
	return rest, found
}

func (t *Tracker) push(below *Set, held Held) *Set {
	s := t.sets[Set{held, below}]
	if s == nil {
		s = &Set{held, below}
		t.sets[*s] = s
	}
	return s
}

// readSections looks ahead, because a sequence reader is protected only as far
// as its last check, which may be in another function, or never come.
func readSections(t trace.Trace) map[int]bool {
	type section struct{ begin, lastCheck int }
	bounds := map[int]bool{}
	open := map[trace.ContextID]map[trace.Addr]section{}
	for seq, r := range t {
		switch r.Kind {
		case trace.SeqBegin:
			if open[r.Context] == nil {
				open[r.Context] = map[trace.Addr]section{}
			}
			open[r.Context][r.Addr] = section{begin: seq, lastCheck: -1}
		case trace.SeqCheck:
			if s, begun := open[r.Context][r.Addr]; begun {
				delete(bounds, s.lastCheck)
				bounds[s.begin], bounds[seq] = true, true
				open[r.Context][r.Addr] = section{s.begin, seq}
			}
		case trace.Return, trace.End:
			delete(open, r.Context)
		default:
		}
	}
	return bounds
}
