package inspect

import (
	"cmp"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// An exception is a reason for which something is not judged. docs/design/results.md has the source of each.
type exception string

// What Linux does not promise.
const (
	destroys    exception = "destroying call"
	stepwise    exception = "call of several steps"
	rebound     exception = "path changed in a call"
	closed      exception = "closed descriptor"
	mixedIO     exception = "direct beside cached I/O"
	pastEnd     exception = "store past the end"
	hugePage    exception = "huge page past the end"
	refused     exception = messages.Refusal
	partial     exception = "partial result"
	failsInSome exception = "call that fails in some orders"
	noPromise   exception = "mount option"
	shifts      exception = "moved data"
	discarded   exception = "discarded in a sync"
	halfSet     exception = "half-set attribute"
	injected    exception = "injected fault"
)

// What is beyond fsrace.
const (
	tooLarge      exception = "too large"
	tooManyOrders exception = "too many orders"
	unfinished    exception = "unfinished"
	noReference   exception = messages.NoSerialOrder
	ownImage      exception = "own image"
	noVerdict     exception = messages.NoVerdict
)

// undefined returns the exception under which even one order of the calls has no certain outcome.
func (in *inspection) undefined() exception {
	usesClosed := func(closer, user call) bool {
		return closer.Closes && slices.Contains(user.Uses, closer.Uses[0]) && !user.Observed.Precedes(closer.Observed)
	}
	isMixed := func(a, b call) bool {
		isTurnedAway := a.Has(effect.DirectRead) && a.Observed.Result == -int64(unix.EIO)
		return a.Has(effect.Direct) && b.Has(effect.Cached) || isTurnedAway && b.Has(effect.Stores)
	}
	switch {
	case in.program.Any(effect.Destroys):
		return destroys
	case in.anyPair(usesClosed): // its number may stand for another file by then
		return closed
	case in.anyOverlap(isMixed):
		return mixedIO
	default:
		return ""
	}
}

// unordered returns the exception under which calls may overlap in ways that no order of them gives.
func (in *inspection) unordered() exception {
	isStepwise := func(a, b call) bool { return a.Has(effect.Stepwise) && !b.Has(effect.Idle) && !in.stoodStill(b, a) }
	sharesPosition := func(a, b call) bool {
		isShared := func(descriptor int) bool { return slices.Contains(b.Uses, descriptor) }
		isDup := func(c call) bool { return c.Name == "dup" }
		return a.Has(effect.Seeks) && !b.Has(effect.Idle) &&
			(slices.ContainsFunc(a.Uses, isShared) || slices.ContainsFunc(in.calls, isDup))
	}
	movesFolder := func(a, b call) bool { return a.movesFolder() && !b.Has(effect.Idle) && b.Has(effect.Names) }
	switch {
	case in.anyOverlap(isStepwise), in.anyOverlap(sharesPosition):
		return stepwise
	case in.anyOverlap(in.outlivesName), in.anyOverlap(movesFolder):
		return rebound
	default:
		return in.undefined()
	}
}

// outlivesName reports whether a call may go on with a file whose name another has taken, in a way that shows. It may
// then change the wrong file, or meet a third call that has the file by a descriptor or by another name.
func (in *inspection) outlivesName(taker, c call) bool {
	meets := func(third call) bool {
		return third.index != taker.index && third.index != c.index && !third.Has(effect.Idle) &&
			third.Observed.Overlaps(c.Observed) && !commute(c, third)
	}
	return c.Has(effect.ByPath) && taker.Has(effect.Unbinds) &&
		(taker.Has(effect.Rebinds) && c.changes() || slices.ContainsFunc(in.calls, meets))
}

// stoodStill reports whether one call stood still for all of another. It did if that had its turn
// to itself, and a further turn came before the first call returned.
func (in *inspection) stoodStill(c, during call) bool {
	isWithin := func(t observed.Time) bool { return during.Observed.Began < t && t < during.Observed.Returned }
	disturbs := func(other call) bool { return isWithin(other.Observed.Began) || isWithin(other.Observed.Returned) }
	follows := func(other call) bool {
		return during.Observed.Precedes(other.Observed) && other.Observed.Overlaps(c.Observed)
	}
	return !slices.ContainsFunc(in.calls, disturbs) && slices.ContainsFunc(in.calls, follows)
}

func (c call) movesFolder() bool { return c.Name == "renamedir" || c.Name == "exchange" }

func (in *inspection) anyPair(matches func(a, b call) bool) bool {
	return slices.ContainsFunc(in.calls, func(a call) bool {
		return slices.ContainsFunc(in.calls, func(b call) bool {
			return a.index != b.index && cmp.Or(a.Observed.Began, b.Observed.Began) != observed.Never && matches(a, b)
		})
	})
}

func (in *inspection) anyOverlap(matches func(a, b call) bool) bool {
	return in.anyPair(func(a, b call) bool { return a.Observed.Overlaps(b.Observed) && matches(a, b) })
}

// during returns the calls that change something, and that overlap one.
func (in *inspection) during(c call) (others []call) {
	for _, other := range in.calls {
		if other.index != c.index && other.changes() && other.Observed.Overlaps(c.Observed) {
			others = append(others, other)
		}
	}
	return others
}

// These say that the file system is busy or full just now. When that is so depends on writeback and on commits.
var refusals = []unix.Errno{
	unix.EAGAIN, unix.EBUSY, unix.EINTR, unix.ENOSPC, unix.EDQUOT, unix.ENOMEM,
	unix.EROFS, unix.ETXTBSY, unix.ECANCELED,
}

// isRefusal takes EINVAL for one in a transfer. Whether direct I/O must be aligned depends on how the file is stored.
func (c call) isRefusal(result value) bool {
	errno := unix.Errno(-result.number)
	return slices.Contains(refusals, errno) || errno == unix.EINVAL && c.Has(effect.Reads|effect.Writes)
}

// isShortOfSpace reports whether a write may have been cut short, a store have faulted, or writeback have failed.
// That may be in the run, or in a serial order.
func (in *inspection) isShortOfSpace() bool {
	return in.program.Any(effect.Limits) || slices.ContainsFunc(in.calls, func(c call) bool {
		inOrder := func(r *reference) bool {
			return slices.Contains(r.order, c.index) && in.lacksSpace(c, r.made(c.index).Result)
		}
		return in.lacksSpace(c, c.Observed.Result) || slices.ContainsFunc(in.references, inOrder)
	})
}

func (in *inspection) lacksSpace(c call, result int64) bool {
	switch {
	case c.Has(effect.Stores):
		return result == -int64(unix.EFAULT) && !in.hasDisk() // tmpfs may be tiny
	case c.Has(effect.Writes) && !c.Has(effect.Stepwise) && 0 < result && result < c.Count:
		return true
	default:
		return result == -int64(unix.ENOSPC) || result == -int64(unix.EDQUOT)
	}
}

// mapsPastEnd reports whether a mapping may reach past the end of its file, by how a huge page happens to be split.
func (in *inspection) mapsPastEnd() bool {
	return in.hasOption("huge=always", "huge=within_size", "huge=advise")
}

// hasOption reports whether the file system is mounted with one of some options, or may be remounted so.
func (in *inspection) hasOption(options ...string) bool {
	all := in.MountOptions
	for _, c := range in.calls {
		all += "," + c.Options
	}
	return slices.ContainsFunc(strings.Split(all, ","), func(o string) bool { return slices.Contains(options, o) })
}

// A span is the bytes from one offset up to another.
type span struct{ from, to int64 }

var everywhere = span{0, 1 << 62}

func (s span) has(offset int64) bool { return s.from <= offset && offset < s.to }

// storedPastEnd returns the bytes that a store put past the end of its file, in any order so far. Whether they
// show once the file grows depends on writeback. Which file that was no longer matters.
func (in *inspection) storedPastEnd() (spans []span) {
	for _, r := range in.references {
		for made, i := range r.order {
			c := in.calls[i]
			if !c.Has(effect.Stores) {
				continue
			}
			size, known := r.sizeOf(c, made+1)
			past := span{max(c.Offset, size), min(c.Offset+c.Count, roundUp(size))}
			if !known {
				past = span{c.Offset, c.Offset + c.Count}
			}
			if past.from < past.to {
				spans = append(spans, past)
			}
		}
	}
	if len(spans) > 0 && in.program.Any(effect.Moves) {
		return []span{everywhere}
	}
	return spans
}

func roundUp(size int64) int64 { return (size + observed.PageSize - 1) &^ (observed.PageSize - 1) }
