package deadlock

import (
	"fmt"
	"regexp"
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/lockset"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A claim is a context's Lock record, which lockdep's hook makes before any wait.
type claim struct {
	index.HeldLock
	pending bool // the context still waits
}

// claimsOn returns those in force on a lockdep map, the oldest first.
func (h *hang) claimsOn(addr trace.Addr) (claims []claim) {
	lock := lockset.Lock{Addr: addr}
	for id, c := range h.contexts {
		if c.ended || !h.Locks.At(c.last).Blocks(lockset.Held{Lock: lock}) {
			continue
		}
		s, end := c.sleeper, c.last+1
		pending := s != nil && int(s.context) == id && s.sleep != none && h.Trace[s.sleep].Addr == addr
		for held := range h.Locks.At(c.last).All() {
			if held.Lock == lock {
				end = h.takenBefore(end, trace.ContextID(id), lock)
				claims = append(claims, claim{index.HeldLock{Held: held, Taken: end}, pending})
				pending = false
			}
		}
	}
	slices.SortFunc(claims, func(a, b claim) int { return a.Taken - b.Taken })
	return claims
}

// takenBefore returns the context's last Lock of a lock that it has not undone before end.
func (h *hang) takenBefore(end int, id trace.ContextID, lock lockset.Lock) int {
	drops := 0
	return max(0, h.LastBefore(end, func(r *trace.Record) bool {
		if r.Context != id || r.Kind != trace.Lock && r.Kind != trace.Unlock || lockset.LockOf(r) != lock {
			return false
		}
		if r.Kind == trace.Unlock {
			drops++
			return false
		}
		drops--
		return drops < 0
	}))
}

func (h *hang) claimant(c claim) *sleeper { return h.contexts[h.Trace[c.Taken].Context].sleeper }

// forLock returns the waits for a mutex or a rwsem. A reader that no holder excludes is behind the first writer.
func (h *hang) forLock(s *sleeper) (waits []wait) {
	claims := h.claimsOn(h.Trace[s.sleep].Addr)
	own := slices.IndexFunc(claims, func(c claim) bool { return c.pending && h.claimant(c) == s })
	if own < 0 {
		return nil
	}
	wanted, name := claims[own], h.LockName(claims[own].Taken)
	for _, c := range claims {
		if !c.pending && (!c.Shared || !wanted.Shared) {
			waits = append(waits, wait{s, h.claimant(c), name, takes, c.Taken})
		}
	}
	writer := slices.IndexFunc(claims, func(c claim) bool { return c.pending && !c.Shared })
	switch {
	case len(waits) > 0:
		return waits
	case wanted.Shared && writer >= 0:
		return []wait{{s, h.claimant(claims[writer]), name, asks, claims[writer].Taken}}
	case s.awaitsThaw():
		return h.forThaw(s)
	default:
		return []wait{{s, nil, name, takes, none}}
	}
}

func (s *sleeper) awaitsThaw() bool { return s.isIn("__sb_start_write") }

// forThaw goes by the stacks, since lockdep is told that nobody has a frozen file system's locks.
func (h *hang) forThaw(s *sleeper) (waits []wait) {
	for _, other := range h.sleepers {
		if other.isIn("freeze_super", "thaw_super") {
			waits = append(waits, wait{s, other, "the freeze of the file system", thaws, none})
		}
	}
	return waits
}

// forSemaphore takes the last context to get it for its owner. One that starts out taken is its maker's.
func (h *hang) forSemaphore(s *sleeper) []wait {
	addr := h.Trace[s.sleep].Addr
	taken := h.LastBefore(len(h.Trace), func(r *trace.Record) bool {
		if r.Kind == trace.Alloc {
			return addr-r.Addr < trace.Addr(r.Size)
		}
		return (r.Kind == trace.Acquire || r.Kind == trace.Release) && r.Family() == trace.Semaphore && r.Addr == addr
	})
	if taken != none && h.Trace[taken].Kind == trace.Release {
		taken = none
	}
	return h.forOwner(s, "a semaphore", takes, taken)
}

// forBit also knows a bit that is no lock, or that was set as a plain bit, as a new folio's lock is.
func (h *hang) forBit(s *sleeper, word trace.Addr, bit uint32) []wait {
	lock := lockset.Lock{Addr: word, Bit: uint8(bit), Kind: trace.BitLock}
	how, seq := takes, h.LastBefore(len(h.Trace), func(r *trace.Record) bool {
		return (r.Kind == trace.Lock || r.Kind == trace.Unlock) && lockset.LockOf(r) == lock
	})
	name := fmt.Sprintf("bit %d of a word", bit)
	if seq != none && h.Trace[seq].Kind == trace.Lock {
		name = h.LockName(seq)
	} else if how, seq = sets, h.lastChange(trace.Record{Addr: word, Size: 8}, 1<<bit); seq != none {
		name = fmt.Sprintf("%s bit %d", h.fieldName(seq), bit)
	}
	if s.isIn(folioWait) {
		name = "a folio's lock"
	}
	return h.forOwner(s, name, how, seq)
}

// The page cache has wait queues of its own, and makes no Sleep record for some of its waits.
const folioWait = "folio_wait_bit_common"

var startsWriteback = regexp.MustCompile(`(?:start|set)_writeback$`)

// forFolio takes the word from the sleeper's last test of the folio's flag.
func (h *hang) forFolio(s *sleeper) []wait {
	test := slices.IndexFunc(s.past, func(at step) bool {
		return at.Kind == trace.Access && h.isWithin(at.PC, func(f string) bool { return f == "folio_trylock_flag" })
	})
	if test < 0 {
		return nil
	}
	word := s.past[test].Addr
	if !s.isIn("folio_wait_writeback", "folio_wait_writeback_killable") {
		return h.forBit(s, word, 0)
	}
	started := h.LastBefore(len(h.Trace), func(r *trace.Record) bool {
		return r.Addr == word && isChange(r) && h.isWithin(r.PC, startsWriteback.MatchString)
	})
	return h.forWriteback(s, started)
}

func (h *hang) isWithin(pc trace.PC, matches func(function string) bool) bool {
	return slices.ContainsFunc(h.Site(pc).Frames, func(f *messages.Frame) bool { return matches(f.Function) })
}

// forOwner is for what an owner may hand to its I/O. An owner that has gone on leaves it to the work that it started.
func (h *hang) forOwner(s *sleeper, object string, how deed, seq int) []wait {
	if seq != none && h.stuckSince(seq) != nil {
		return []wait{{s, h.stuckSince(seq), object, how, seq}}
	}
	return append(h.forFinishers(s, object, seq, trace.IO), wait{s, nil, object, how, seq})
}

// forWriteback waits for whoever started it only if no work is stuck on its I/O, which may not be submitted yet.
func (h *hang) forWriteback(s *sleeper, started int) []wait {
	const object = "a folio's writeback"
	if waits := h.forFinishers(s, object, started, trace.IO); len(waits) > 0 {
		return waits
	}
	if started != none && h.stuckSince(started) == s {
		return []wait{{s, nil, object, starts, none}}
	}
	return h.forOwner(s, object, starts, started)
}

// forFinishers finds the stuck work that stems from the I/O or the work which a record's context began after it.
func (h *hang) forFinishers(s *sleeper, object string, seq int, by trace.Family) (waits []wait) {
	submits := func(cause int) bool {
		return cause > seq && h.Trace[cause].Context == h.Trace[seq].Context && h.Trace[cause].Family() == by
	}
	for _, other := range h.sleepers {
		if seq != none && slices.ContainsFunc(h.causesOf(other), submits) {
			waits = append(waits, wait{s, other, object, finishes, none})
		}
	}
	return waits
}
