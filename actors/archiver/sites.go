package archiver

import "github.com/fsrace/fsrace/messages/trace"

// storedSites only saves writing a site again. Its zero value has none.
type storedSites struct {
	known  map[site]bool
	recent [1 << 14]site // spares most records the map
}

// A site is that of an access, an allocation or a free, or a place at which a class of locks is handled.
type site struct {
	pc     trace.PC
	class  uint32
	isLock bool
}

// add returns the sites of a trace that are new, but for those of locks. If the trace
// is sound, it also returns the first record of each new place of a lock.
func (s *storedSites) add(t trace.Trace, sound bool) (pcs []uint32, lockSeqs []int) {
	for seq := range t {
		switch r := &t[seq]; {
		case r.Kind == trace.Access, r.Kind == trace.Alloc, r.Kind == trace.Free:
			isNew := s.note(site{pc: r.PC})
			if isNew {
				pcs = append(pcs, uint32(r.PC))
			}
		case sound && r.Kind >= trace.Lock && r.Kind <= trace.Downgrade:
			isNew := s.note(site{r.PC, r.Size, true})
			if isNew {
				lockSeqs = append(lockSeqs, seq)
			}
		}
	}
	return pcs, lockSeqs
}

func (s *storedSites) note(this site) (isNew bool) {
	recent := &s.recent[int(this.pc)%len(s.recent)]
	if *recent == this {
		return false
	}
	*recent = this
	if s.known == nil {
		s.known = map[site]bool{}
	}
	isNew = !s.known[this]
	s.known[this] = true
	return isNew
}
