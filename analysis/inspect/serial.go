package inspect

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	"golang.org/x/sys/unix"

	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
)

// A sound run mostly agrees with the first order or the second. Only a breach takes them all.
const maxOrders = 32

// serialOrders holds each result, and each fact and byte of the files, to be what some order of the calls gives.
// They need not all be of one order, since Linux lets a read see half a write.
func (in *inspection) serialOrders() verdict {
	if e := in.unordered(); e != "" {
		return verdict{exception: e}
	}
	var v verdict
	for order := range in.orders() {
		if len(in.references) == maxOrders {
			return verdict{exception: tooManyOrders}
		}
		r := in.refer(order)
		if r == nil || !in.isSound(r) {
			return verdict{exception: noReference}
		}
		in.references = append(in.references, r)
		v = in.againstReferences()
		if v == (verdict{}) || v.exception == refused {
			break
		}
	}
	return v
}

// againstReferences goes through the calls as they returned, since one odd result explains all that follows from it.
func (in *inspection) againstReferences() verdict {
	calls := slices.SortedFunc(slices.Values(in.calls), func(a, b call) int {
		return cmp.Compare(a.Observed.Returned, b.Observed.Returned)
	})
	calls = slices.DeleteFunc(calls, func(c call) bool { return c.Has(effect.Idle) })
	for _, c := range calls {
		if v := in.judgeResult(c); v != (verdict{}) {
			return v
		}
	}
	var breach *messages.Breach
	for _, c := range calls {
		breach = cmp.Or(breach, in.judgeShown(c))
	}
	breach = cmp.Or(breach, in.judgeFinal())
	if breach != nil {
		return cmp.Or(verdict{exception: in.explainsOddState()}, verdict{breach: breach})
	}
	if len(in.storedPastEnd()) > 0 {
		in.pass(messages.BySerialOrders, pastEnd)
	}
	return verdict{}
}

// resultOf leaves out the number of a descriptor and the address of a mapping.
func resultOf(c call, made observed.Call) int64 {
	if c.Has(effect.Opens) {
		return min(made.Result, 0)
	}
	return made.Result
}

func (in *inspection) resultsOf(c call) (results []value) {
	for _, r := range in.references {
		results = append(results, value{number: resultOf(c, r.made(c.index))})
	}
	return results
}

func (in *inspection) judgeResult(c call) verdict {
	got, allowed := value{number: resultOf(c, c.Observed)}, in.resultsOf(c)
	anyRefusal := slices.ContainsFunc(append(allowed, got), c.isRefusal)
	usesIt := func(user call) bool { return slices.Contains(user.Uses, c.index) }
	hasConsequences := c.changes() || slices.ContainsFunc(in.calls, usesIt)
	switch {
	case slices.Contains(allowed, got):
		return verdict{}
	case !hasConsequences && (anyRefusal || !c.Has(effect.Exact)):
		return verdict{}
	case anyRefusal, in.isShortOfSpace():
		return verdict{exception: refused}
	case in.mapsPastEnd() && slices.Contains(append(allowed, got), value{number: -int64(unix.EFAULT)}):
		return verdict{exception: hugePage}
	case !c.Has(effect.Exact):
		return verdict{exception: partial}
	case got.number >= 0 && c.Has(effect.Cached|effect.Reads|effect.Moves) && liesBetween(got, allowed),
		got.number >= 0 && c.Name == "lseek" && liesBetween(got, allowed):
		return verdict{exception: partial}
	}
	var words []string
	for _, v := range allowed {
		words = append(words, resultWord(v.number))
	}
	if e := in.failsInSome(c.index); e != "" {
		return verdict{exception: e}
	}
	return verdict{breach: wrongResult(c, "In each order of the calls, it returns "+either(words)+".")}
}

// explainsOddState returns an exception for the cases in which equal results may leave other files.
func (in *inspection) explainsOddState() exception {
	// A call that runs out of space may have done any part of its work.
	return cmp.Or(onlyIf(in.isShortOfSpace(), refused), in.failsInSome(effect.Unknown))
}

// failsInSome looks for another call that some order makes fail, and not all. If that had passed its checks
// before it was parked, it may have taken effect at a point at which no serial order lets it.
func (in *inspection) failsInSome(except int) exception {
	return onlyIf(slices.ContainsFunc(in.calls, func(c call) bool {
		fails := func(v value) bool { return v.number < 0 }
		return c.index != except && c.changes() && c.Observed.Succeeded() && len(in.during(c)) > 1 &&
			slices.ContainsFunc(in.resultsOf(c), fails)
	}), failsInSome)
}

func (in *inspection) judgeShown(c call) *messages.Breach {
	var allowed []observed.Call
	for _, r := range in.references {
		if made := r.made(c.index); made.Succeeded() {
			allowed = append(allowed, made)
		}
	}
	switch {
	case !c.Observed.Succeeded() || !c.Has(effect.Exact) || len(allowed) == 0:
		return nil
	case c.Has(effect.Reads):
		return in.judgeRead(c, allowed)
	case c.Has(effect.Stats):
		return in.judgeStatus(c, allowed)
	case c.Has(effect.Gets):
		isSame := func(a observed.Call) bool { return slices.Equal(a.Shown, c.Observed.Shown) }
		if !slices.ContainsFunc(allowed, isSame) && len(c.Observed.Shown) > 0 {
			return in.wrongBytes(c, span{0, int64(len(c.Observed.Shown))}, "No order of the calls gives that value.")
		}
	}
	return nil
}

func (in *inspection) judgeRead(c call, allowed []observed.Call) *messages.Breach {
	var contents []observed.Contents
	for _, a := range allowed {
		contents = append(contents, observed.ContentsOf(a.Shown))
	}
	excused := in.storedPastEnd()
	if c.Offset == effect.Unknown && len(excused) > 0 {
		return nil
	}
	isStored, isCutOff := within(excused), in.cutOffDuring(c)
	wrong, found := firstWrong(observed.ContentsOf(c.Observed.Shown), contents, standard{excuses: func(at int64) bool {
		return isStored(c.Offset+at) || c.Observed.Shown[at] == 0 && isCutOff(at)
	}})
	if !found {
		return nil
	}
	breach := in.wrongBytes(c, wrong, "Each order of the calls gives "+in.origins(contents, wrong)+".")
	breach.NeedsSmallFolios = breach.Sample[0] == 0 && slices.ContainsFunc(in.during(c), call.truncates)
	return breach
}

func (c call) truncates() bool { return c.NewSize != effect.Unknown }

// cutOffDuring tells which bytes of a read lie in a page that a truncation cut through meanwhile.
// That zeroes the rest of the page, under a reader who has already seen the old size.
func (in *inspection) cutOffDuring(read call) func(at int64) bool {
	var tails []span
	for _, c := range in.during(read) {
		switch tail := (span{c.NewSize - read.Offset, roundUp(c.NewSize) - read.Offset}); {
		case !c.truncates() || tail.from == tail.to:
		case read.Offset == effect.Unknown:
			tails = append(tails, everywhere)
		default:
			tails = append(tails, tail)
		}
	}
	return within(tails)
}

// judgeStatus passes over one that was taken during a change, since stat takes no lock and may mix two moments.
func (in *inspection) judgeStatus(c call, allowed []observed.Call) *messages.Breach {
	if len(in.during(c)) > 0 {
		return nil
	}
	var nodes []*observed.Node
	for _, a := range allowed {
		nodes = append(nodes, observed.NodeOf(a.Shown))
	}
	seen := observed.NodeOf(c.Observed.Shown)
	breach := in.compare("", seen, nodes, standard{}, "Each order of the calls gives")
	if breach != nil {
		breach.Kind, breach.Call = messages.KindWrongResult, new(uint32(c.index))
		breach.Text = fmt.Sprintf("By %s, %s", c.Text, breach.Text)
	}
	return breach
}

func (in *inspection) judgeFinal() *messages.Breach {
	s := standard{excuses: within(in.storedPastEnd())}
	for _, path := range slices.Sorted(maps.Keys(in.final())) {
		var allowed []*observed.Node
		for _, r := range in.references {
			allowed = append(allowed, r.final().At(path))
		}
		if breach := in.compare(path, in.final()[path], allowed, s, "Each order of them leaves"); breach != nil {
			breach.Text = "After the calls, " + breach.Text
			return breach
		}
	}
	return nil
}
