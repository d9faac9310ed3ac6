package index

import (
	"slices"

	"github.com/fsrace/fsrace/messages/trace"
)

// Visits has the seqs of all accesses, locks or calls at some sites. A hold finds its place by counting them.
type Visits map[trace.PC][]int32

// VisitsTo lists those to the sites of some records, in one pass up to the last.
func (r *Run) VisitsTo(seqs []int) Visits {
	t := r.Trace
	const sieve = 1 << 14
	var mayCount [sieve]bool // spares most accesses the map
	visits, end := Visits{}, 0
	for _, seq := range seqs {
		visits[t[seq].PC] = nil
		mayCount[t[seq].PC%sieve] = true
		end = max(end, seq)
	}
	for seq := range t[:end] {
		if record := &t[seq]; mayCount[record.PC%sieve] && record.IsVisit() {
			if earlier, wanted := visits[record.PC]; wanted {
				visits[record.PC] = append(earlier, int32(seq))
			}
		}
	}
	return visits
}

// Before counts the visits to one of the sites that come before a seq.
func (v Visits) Before(seq int, pc trace.PC) uint32 {
	n, _ := slices.BinarySearch(v[pc], int32(seq))
	return uint32(n)
}
