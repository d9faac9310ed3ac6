package trace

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
