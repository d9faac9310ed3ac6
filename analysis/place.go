package analysis

import (
	"maps"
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
		places = append(places, placeOf(sites, pc))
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

// locate finds places among the sites that a run came to, since only a run shows which addresses are those of accesses.
func locate(run *index.Run, places []*messages.Place) map[uint32]uint32 {
	if len(places) == 0 {
		return nil
	}
	accessed := accessSites(run)
	pcs := map[uint32]uint32{}
	for _, place := range places {
		if pc, found := nearest(run.Sites, place, accessed[place.Function]); found {
			pcs[place.Pc] = pc
		}
	}
	return pcs
}

// accessSites returns those of a run by function, in order.
func accessSites(run *index.Run) map[string][]uint32 {
	seen := map[trace.PC]bool{}
	for seq := range run.Trace {
		if r := &run.Trace[seq]; r.Kind == trace.Access {
			seen[r.PC] = true
		}
	}
	byFunction := map[string][]uint32{}
	for _, pc := range slices.Sorted(maps.Keys(seen)) {
		function := run.Site(pc).Function
		byFunction[function] = append(byFunction[function], uint32(pc))
	}
	return byFunction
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
