package trace

import "cmp"

// Progresses reports whether the end of a long trace is getting somewhere: a call returns in it, or its tasks go on
// to memory that they had not touched. If not, they go round in a circle, or count something that no trace shows.
func (t Trace) Progresses() bool {
	// A circle takes fewer records than this. Timers and the like touch a few new words meanwhile.
	const stretch, fewWords = 1 << 19, 64
	end := t[max(0, len(t)-2*stretch):]
	var touched Shadow[bool]
	fresh := 0
	for seq := range end {
		r := &end[seq]
		if r.Kind == Return {
			return true
		}
		if r.Kind != Access || r.CPU.Level() > 0 {
			continue
		}
		word := touched.At(r.Addr)
		if !*word && seq >= stretch {
			fresh++
		}
		*word = true
	}
	return fresh > fewWords
}

// Loop returns a record in the outermost function of a loop in which the trace ends. Every trace of that loop
// gives the same site.
func (t Trace) Loop() (seq int, loops bool) {
	const longestRound = 1 << 18
	if len(t) < longestRound || t.Progresses() {
		return 0, false
	}
	var looper ContextID
	records, outermost := map[ContextID]int{}, map[ContextID]int{}
	for seq := len(t) - longestRound; seq < len(t); seq++ {
		r := &t[seq]
		if r.Kind != Access && r.Kind != Call {
			continue
		}
		known, has := outermost[r.Context]
		if !has || cmp.Or(cmp.Compare(r.Depth, t[known].Depth), cmp.Compare(r.PC, t[known].PC)) < 0 {
			outermost[r.Context] = seq
		}
		if records[r.Context]++; records[r.Context] > records[looper] {
			looper = r.Context
		}
	}
	return outermost[looper], records[looper] >= longestRound/8
}
