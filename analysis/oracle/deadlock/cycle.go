package deadlock

import "slices"

// firstCycle returns the waits of the cycle that closed first, so that no task that came later changes it.
// Each wait's holder is the next one's waiter. It is nil if there is no cycle.
func (h *hang) firstCycle() []wait {
	for i, last := range h.sleepers {
		if cycle := shortestCycle(last, h.sleepers[:i+1]); cycle != nil {
			return append(cycle[1:], cycle[0])
		}
	}
	return nil
}

func shortestCycle(through *sleeper, among []*sleeper) []wait {
	seen := map[*sleeper]bool{}
	for paths := [][]wait{nil}; len(paths) > 0; paths = paths[1:] {
		path, end := paths[0], through
		if len(path) > 0 {
			end = path[len(path)-1].holder
		}
		for _, w := range end.waits {
			longer := append(slices.Clip(path), w)
			if w.holder == through {
				return longer
			}
			if !seen[w.holder] && slices.Contains(among, w.holder) {
				seen[w.holder] = true
				paths = append(paths, longer)
			}
		}
	}
	return nil
}

// withGoBetweens puts in the contexts that annotations skip. Lockdep is told that a new handle waits for the open
// ones, when it waits for the commit that changed the journal's state, and the commit waits for their counter.
func (h *hang) withGoBetweens(cycle []wait) (whole []wait) {
	for _, w := range cycle {
		whole = append(whole, h.detour(w, cycle)...)
	}
	return whole
}

func (h *hang) detour(direct wait, cycle []wait) []wait {
	if !slices.Contains(h.byAnnotation(direct.waiter), direct) {
		return []wait{direct}
	}
	for _, first := range h.changersOf(direct.waiter, direct.waiter.reads()) {
		isMember := slices.ContainsFunc(cycle, func(w wait) bool { return w.waiter == first.holder })
		for _, second := range first.holder.waits {
			if !isMember && second.deed == raises && second.holder == direct.holder {
				return []wait{first, second}
			}
		}
	}
	return []wait{direct}
}

// head returns the first sleeper that waits for no other, in a hang with no cycle. It is nil if
// the file system is frozen and nobody is left to thaw it, which is no fault of the kernel.
func (h *hang) head() *sleeper {
	frozen := func(s *sleeper) bool { return s.awaitsThaw() && !s.queues() }
	if slices.ContainsFunc(h.sleepers, frozen) {
		return nil
	}
	return h.sleepers[slices.IndexFunc(h.sleepers, func(s *sleeper) bool { return !s.queues() })]
}

func (s *sleeper) queues() bool {
	return slices.ContainsFunc(s.waits, func(w wait) bool { return w.holder != nil })
}
