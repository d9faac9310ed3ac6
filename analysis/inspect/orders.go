package inspect

import (
	"cmp"
	"iter"
	"slices"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/messages/trace"
)

// orders yields those in which the calls could have taken effect: each keeps a call after all that returned before
// it began. Idle calls are left out. The likeliest come first, and of those that must end alike mostly just one.
func (in *inspection) orders() iter.Seq[[]int] {
	calls := slices.DeleteFunc(slices.Clone(in.calls), func(c call) bool { return c.Has(effect.Idle) })
	slices.SortStableFunc(calls, func(a, b call) int { return cmp.Compare(a.Observed.Began, b.Observed.Began) })
	return func(yield func([]int) bool) {
		var seen [][]int
		once := func(order []call) bool {
			indexes := make([]int, len(order))
			for i, c := range order {
				indexes[i] = c.index
			}
			if slices.ContainsFunc(seen, func(other []int) bool { return in.endAlike(other, indexes) }) {
				return true
			}
			seen = append(seen, indexes)
			return yield(indexes)
		}
		byReturn := slices.SortedFunc(slices.Values(calls), func(a, b call) int {
			return cmp.Compare(a.Observed.Returned, b.Observed.Returned)
		})
		_ = once(byReturn) && once(calls) && extend(nil, calls, once)
	}
}

// extend passes over an order in which two neighbours could change places and so stand as they began.
func extend(head, rest []call, yield func([]call) bool) bool {
	if len(rest) == 0 {
		return yield(head)
	}
	for i, next := range rest {
		isTooEarly := slices.ContainsFunc(rest, func(c call) bool { return c.Observed.Precedes(next.Observed) })
		isRedundant := len(head) > 0 && head[len(head)-1].Observed.Began > next.Observed.Began &&
			commute(head[len(head)-1], next)
		if isTooEarly || isRedundant {
			continue
		}
		if !extend(append(head, next), slices.Delete(slices.Clone(rest), i, i+1), yield) {
			return false
		}
	}
	return true
}

// commute reports whether neither call can see what the other does. An open sees names and permissions, and no data.
func commute(a, b call) bool {
	isBlind := func(opener, other call) bool {
		return opener.Has(effect.Opens) && opener.Has(effect.Looks) && !opener.Has(effect.Cached) &&
			other.Has(effect.Reads|effect.Writes|effect.Moves)
	}
	return !a.changes() && !b.changes() || isBlind(a, b) || isBlind(b, a)
}

func (in *inspection) endAlike(first, second []int) bool {
	for at, a := range first {
		for _, b := range first[at+1:] {
			if !commute(in.calls[a], in.calls[b]) && slices.Index(second, a) > slices.Index(second, b) {
				return false
			}
		}
	}
	return true
}

// A reference is a run of the calls in one order, one after the other.
type reference struct {
	order []int
	*observed.Log
}

// refer makes a reference, or returns nil. It surveys after each store, and for a power cut after each change.
func (in *inspection) refer(order []int) *reference {
	program := in.program.Serial(order, func(made int) bool {
		if made == 0 {
			return in.plansCuts()
		}
		last := in.calls[order[made-1]]
		return last.Has(effect.Stores) || last.changes() && in.plansCuts()
	})
	if program == nil {
		return nil
	}
	log := in.machine.Rerun(program)
	if log == nil || log.Surveys[trace.Unmount] == nil {
		return nil
	}
	return &reference{order, log}
}

// isSound reports whether a reference leaves only bytes that belong in the files. A right run would differ from another.
func (in *inspection) isSound(r *reference) bool {
	serial := *in
	serial.log, serial.calls = r.Log, slices.Clone(in.calls)
	for _, i := range r.order {
		serial.calls[i].Observed = r.made(i)
	}
	return serial.finalProvenance() == nil
}

func (r *reference) made(index int) observed.Call {
	return r.Call(uint32(slices.Index(r.order, index) + 1))
}

func (r *reference) final() observed.Survey { return r.Surveys[trace.Unmount] }

// fileOf returns the status of a call's file as that was opened, which is zero if it is not known.
func (r *reference) fileOf(c call) observed.Status {
	if c.Opener == effect.Unknown {
		return observed.Status{}
	}
	return observed.StatusOf(r.made(c.Opener).Shown)
}

// sizeOf returns that of a call's file once some calls had been made, if a survey of that time has the file.
func (r *reference) sizeOf(c call, made int) (size int64, known bool) {
	file := r.fileOf(c)
	for _, node := range r.Surveys[uint32(made)] {
		if node.Mode != 0 && node.IsSameInode(file) {
			return node.Size, true
		}
	}
	return 0, false
}
