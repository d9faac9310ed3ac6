package coverage

import (
	"maps"
	"slices"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Credits shares some of a valid trace's coverage out among the calls during which
// each element first came. An alias pair goes to the call that reads.
func Credits(t trace.Trace, fresh *messages.Coverage) []*messages.Credit {
	var wanted Set
	wanted.Add(fresh)
	branchAt := map[int]uint32{}
	aliasesAt := map[int]uint32{}
	wanted.branches.claim(branches(t), branchAt)
	wanted.aliases.claim(aliases(t), aliasesAt)

	var calls trace.Calls
	credits := map[uint32]*messages.Credit{}
	next := 0
	seqs := slices.AppendSeq(slices.Collect(maps.Keys(branchAt)), maps.Keys(aliasesAt))
	slices.Sort(seqs)
	for _, seq := range seqs {
		for ; next <= seq; next++ {
			calls.Apply(&t[next])
		}
		call := calls.Of(t[seq].Context)
		if credits[call] == nil {
			credits[call] = &messages.Credit{Call: call}
		}
		credits[call].Branches += branchAt[seq]
		credits[call].Aliases += aliasesAt[seq]
	}
	return slices.SortedFunc(maps.Values(credits), func(a, b *messages.Credit) int { return int(a.Call) - int(b.Call) })
}

// claim takes each element out of the set where it first occurs, and counts it there.
func (e elements) claim(all occurrences, at map[int]uint32) {
	if len(e) == 0 {
		return
	}
	for seq, element := range all {
		if _, wanted := e[element]; wanted {
			delete(e, element)
			at[seq]++
		}
	}
}
