package scheduler

import (
	"slices"

	"github.com/fsrace/fsrace/actors/internal/ledger"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// A docket is the trials that wait. Those of the race that heads a finding come first.
type docket struct {
	waiting []hearing
	heads   map[string]*messages.Race // by finding
	best    map[string]*messages.Race // by race
}

type hearing struct {
	race    *messages.Race
	request *messages.RunRequested
}

func (d *docket) add(race *messages.Race) {
	if best := d.best[race.Id]; !analysis.DeservesTrials(race) || best != nil && analysis.Compare(race, best) >= 0 {
		return
	}
	if d.heads == nil {
		d.heads, d.best = map[string]*messages.Race{}, map[string]*messages.Race{}
	}
	d.best[race.Id] = race
	if head := d.heads[race.Finding]; head == nil || analysis.Compare(race, head) < 0 {
		d.heads[race.Finding] = race
	}
	for _, request := range analysis.Trials(race) {
		d.waiting = append(d.waiting, hearing{race, request})
	}
}

func (d *docket) prune(known *ledger.Ledger) {
	d.waiting = slices.DeleteFunc(d.waiting, func(h hearing) bool { return known.Tried(h.request.Trial) || d.best[h.race.Id] != h.race })
}

// next takes the most urgent trial off the docket, if there is one.
func (d *docket) next(known *ledger.Ledger) *messages.RunRequested {
	if d.prune(known); len(d.waiting) == 0 {
		return nil
	}
	urgent := slices.DeleteFunc(slices.Clone(d.waiting), func(h hearing) bool { return d.heads[h.race.Finding] != h.race })
	if len(urgent) == 0 {
		urgent = d.waiting
	}
	best := slices.MinFunc(urgent, func(a, b hearing) int { return analysis.Compare(a.race, b.race) })
	d.waiting = slices.DeleteFunc(d.waiting, func(h hearing) bool { return h == best })
	return best.request
}
