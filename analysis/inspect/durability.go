package inspect

import (
	"cmp"
	"maps"
	"slices"
	"strings"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

func hasWord(list, word string) bool { return slices.Contains(strings.Split(list, ","), word) }

// A history is the states that the files went through up to a cut, by the reference that the run agrees with.
type history struct {
	*inspection
	*reference
	end int // how many calls of the order may have had an effect
}

// durability holds what a sync has covered to be after a recovery as it was then, or at some later time.
// Each fact and byte may be of another time. The image that the run began with counts as synced.
func (in *inspection) durability(c cut, recovered observed.Survey) *messages.Breach {
	if e := in.undefined(); e != destroys && !in.terms().staleData {
		if breach := in.foreignIn(recovered, "After a power cut, "); breach != nil {
			return breach
		}
	}
	h := history{inspection: in, reference: in.agreeing()}
	if e := cmp.Or(onlyIf(h.reference == nil, noReference), onlyIf(in.isShortOfSpace(), refused)); e != "" {
		in.pass(messages.ByPowerCut, e)
		return nil
	}
	for made, i := range h.order {
		if in.calls[i].Observed.Began < c.at {
			h.end = made + 1
		}
	}
	for _, sync := range slices.Backward(in.calls) {
		if sync.Syncs == effect.Nothing || !sync.Observed.Succeeded() || sync.Observed.Returned >= c.at {
			continue
		}
		if breach := h.judge(sync, recovered); breach != nil {
			breach.Text = sync.Text + " returned, and after a power cut " + breach.Text
			return breach
		}
	}
	breach := h.judge(call{Call: effect.Call{Syncs: effect.Everything}, index: effect.Unknown}, recovered)
	if breach != nil {
		breach.Text = "After a power cut, " + breach.Text
	}
	return breach
}

// agreeing returns a reference that by itself gives all that the run saw, or nil.
func (in *inspection) agreeing() *reference {
	if !slices.Contains(in.result.Judged, messages.BySerialOrders) {
		return nil
	}
	for _, r := range slices.Backward(in.references) {
		alone := *in
		alone.references, alone.result = []*reference{r}, &messages.Inspected{}
		if alone.againstReferences() == (verdict{}) {
			return r
		}
	}
	return nil
}

// covered returns how many calls at the start of the order a sync is sure to have covered.
func (h history) covered(sync call) int {
	for made, i := range h.order {
		if i != sync.index && !h.calls[i].Observed.Precedes(sync.Observed) {
			return made
		}
	}
	return len(h.order)
}

// states returns the surveys from the time at which some calls had been made.
func (h history) states(from int) (states []observed.Survey) {
	for made := range max(from, h.end) + 1 {
		if survey := h.Surveys[uint32(made)]; survey != nil && made <= from {
			states = []observed.Survey{survey}
		} else if survey != nil {
			states = append(states, survey)
		}
	}
	return states
}

func (h history) judge(sync call, recovered observed.Survey) *messages.Breach {
	from := h.covered(sync)
	states := h.states(from)
	for _, path := range slices.Sorted(maps.Keys(recovered)) {
		var allowed []*observed.Node
		for _, state := range states {
			allowed = append(allowed, state.At(path))
		}
		if len(allowed) == 0 || !h.promises(sync, path, allowed, recovered[path]) {
			continue
		}
		s := h.standard(sync, path, from, allowed)
		if breach := h.compare(path, recovered[path], allowed, s, "It should be"); breach != nil {
			return breach
		}
	}
	return nil
}

// promises reports whether a sync says anything of a path. That must have stayed with one file since.
func (h history) promises(sync call, path string, states []*observed.Node, recovered *observed.Node) bool {
	first := states[0]
	if slices.ContainsFunc(states, func(n *observed.Node) bool { return !n.IsSameInode(first.Status) }) ||
		h.anyFrom(h.covered(sync), func(c call) bool { return c.Has(effect.Unbinds) && c.Has(effect.Stepwise) }) {
		return false
	}
	switch isOwn := first.Mode != 0 && first.IsSameInode(h.fileOf(sync)); sync.Syncs {
	case effect.Everything:
		return true
	case effect.File:
		// A sync of a file says nothing of where its folder is.
		return isOwn && (!strings.Contains(path, "/") || !h.anyFrom(0, call.movesFolder))
	default:
		return isOwn && recovered.Mode != 0 && !h.program.Any(effect.Unbinds)
	}
}

func (h history) anyFrom(made int, matches func(call) bool) bool {
	return slices.ContainsFunc(h.order[min(made, h.end):h.end], func(i int) bool { return matches(h.calls[i]) })
}

func (h history) standard(sync call, path string, from int, states []*observed.Node) standard {
	excused := h.storedPastEnd()
	changes := slices.ContainsFunc(states, func(n *observed.Node) bool { return !n.Contents.Equal(states[0].Contents) })
	e := onlyIf(changes, h.unsettled(sync, from))
	if e != "" {
		h.pass(messages.ByPowerCut, e)
		excused = []span{everywhere}
	}
	own := everywhere
	if sync.Syncs == effect.OwnBytes {
		own = h.ownBytes(sync, path, from)
	}
	isStored := within(excused)
	return standard{
		between: true, rounded: e == shifts, orZeroed: true,
		excuses: func(at int64) bool { return isStored(at) || !own.has(at) },
		skips: func(f fact) bool {
			switch {
			case e == discarded && f.aspect == messages.AspectSize: // which may have come of a page that is dropped
				return true
			case sync.Syncs == effect.OwnBytes:
				return f.aspect != messages.AspectError
			case sync.Syncs == effect.Data:
				return f.aspect != messages.AspectError && f.aspect != messages.AspectSize
			default:
				return f.aspect == messages.AspectLinks && states[0].Type() == unix.S_IFDIR
			}
		},
	}
}

// unsettled returns the exception under which contents that change after a sync may be older than it.
func (h history) unsettled(sync call, from int) exception {
	isDiscarding := func(c call) bool { return c.Has(effect.Discards) && c.Observed.Overlaps(sync.Observed) }
	switch {
	case h.terms().staleData:
		return noPromise
	case h.anyFrom(from, func(c call) bool { return c.Has(effect.Moves) }):
		return shifts // between two of its transactions, data may be in neither place
	case sync.index != effect.Unknown && h.anyFrom(from, isDiscarding):
		return discarded // the sync finds no dirty page, and the transaction of that call is yet to come
	default:
		return ""
	}
}

// ownBytes returns those that a call has mapped, or has written if the order has it before all that overlaps it.
func (h history) ownBytes(sync call, path string, from int) span {
	made := slices.Index(h.order, sync.index)
	switch {
	case made < 0:
		return span{sync.Offset, sync.Offset + sync.Count}
	case made >= from:
		return span{}
	}
	before, after := h.states(made)[0].At(path), h.states(made + 1)[0].At(path)
	written, _ := firstWrong(after.Contents, []observed.Contents{before.Contents}, standard{orZeroed: true})
	return written
}
