package analysis

import (
	"slices"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// PlacesOf describes the sites of some schedules' holds by their source, so that another build can hold there too.
func PlacesOf(sites *messages.SiteTable, schedules ...*messages.Schedule) (places []*messages.Place) {
	var pcs []uint32
	for _, schedule := range schedules {
		for _, hold := range schedule.GetHolds() {
			pcs = append(pcs, hold.Pc, hold.Partner)
		}
	}
	slices.Sort(pcs)
	for _, pc := range slices.Compact(pcs) {
		if pc != 0 {
			places = append(places, placeOf(sites, pc))
		}
	}
	return places
}

func placeOf(sites *messages.SiteTable, pc uint32) *messages.Place {
	place := &messages.Place{Pc: pc, Function: sites.Function(pc), Lines: linesAt(sites, pc)}
	ranges, _ := slices.BinarySearch(sites.RangeStart, pc)
	for _, start := range slices.Backward(sites.RangeStart[:ranges]) {
		if sites.Function(start+1) != place.Function {
			break
		}
		if slices.Equal(linesAt(sites, start+1), place.Lines) {
			place.Offset = pc - start
		}
	}
	return place
}

func linesAt(sites *messages.SiteTable, pc uint32) (lines []string) {
	for _, frame := range sites.Frames(pc) {
		lines = append(lines, frame.Code())
	}
	return lines
}

// locate finds places among the sites that a run came to, since only a run shows which addresses are those of
// its visits. A fix may have moved or removed a place, so it also returns the other holds in its function.
func locate(run *index.Run, places []*messages.Place) (pcs map[uint32]uint32, nearby []*messages.Hold) {
	if len(places) == 0 {
		return nil, nil
	}
	pcs = map[uint32]uint32{}
	for _, place := range places {
		visits := visitsIn(run, place.Function)
		var sites []uint32
		for _, seq := range visits {
			sites = append(sites, uint32(run.Trace[seq].PC))
		}
		slices.Sort(sites)
		if pc, found := nearest(run.Sites, place, slices.Compact(sites)); found {
			pcs[place.Pc] = pc
		}
		for _, hold := range holdsAt(run, visits) {
			hold.Partner = place.Pc
			nearby = append(nearby, hold)
		}
	}
	return pcs, nearby
}

// visitsIn returns the seqs of a run's accesses, locks and calls in a function.
func visitsIn(run *index.Run, function string) (seqs []int) {
	within := map[trace.PC]bool{}
	for seq := range run.Trace {
		r := &run.Trace[seq]
		if !r.IsVisit() {
			continue
		}
		is, known := within[r.PC]
		if !known {
			is = run.Site(r.PC).Function == function
			within[r.PC] = is
		}
		if is {
			seqs = append(seqs, seq)
		}
	}
	return seqs
}

// holdsAt returns a park for the first few of some visits to each site in each turn.
// If the calls are not in turn, it returns a hold for the first few visits to each access.
func holdsAt(run *index.Run, seqs []int) (holds []*messages.Hold) {
	const few, most = 4, 1000
	visits := run.VisitsTo(seqs)
	for _, seq := range seqs {
		r := &run.Trace[seq]
		hold := &messages.Hold{Pc: uint32(r.PC), Tries: few}
		switch {
		case run.CanPark(seq):
			hold = run.ParkAt(seq, visits)
		case run.Request.GetSchedule().GetInTurn() || r.Kind != trace.Access || visits.Before(seq, r.PC) > 0:
			continue
		}
		if hold.Skip < few && len(holds) < most {
			holds = append(holds, hold)
		}
	}
	return holds
}

// nearest picks the site that is on a place's line of code, and about as far into that line's machine code.
func nearest(sites *messages.SiteTable, place *messages.Place, pcs []uint32) (best uint32, found bool) {
	var least uint32
	for _, pc := range pcs {
		if !slices.Equal(linesAt(sites, pc), place.Lines) {
			continue
		}
		offset := placeOf(sites, pc).Offset
		distance := max(offset, place.Offset) - min(offset, place.Offset)
		if !found || distance < least {
			best, least = pc, distance
			found = true
		}
	}
	return best, found
}
