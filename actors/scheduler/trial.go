package scheduler

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/actors/ledger"
	"github.com/fsrace/fsrace/analysis/finding"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
)

// trials is the source of the runs that repeat a collision in both orders.
// Those of the race that heads a group come first.
type trials struct {
	deaf
	ledger  *ledger.Ledger
	waiting []trial
	heads   map[string]*messages.Race // by group
	best    map[string]*messages.Race // by race
}

type trial struct {
	race    *messages.Race
	request *messages.RunRequested
}

func newTrials(known *ledger.Ledger) *trials {
	return &trials{ledger: known, heads: map[string]*messages.Race{}, best: map[string]*messages.Race{}}
}

func (t *trials) Notice(f *messages.Finding) {
	r := f.Race
	if r == nil || !r.Confirmed || !race.DeservesTrials(r) || !saysMore(r, t.best[r.Id]) {
		return
	}
	t.best[r.Id] = r
	if saysMore(r, t.heads[f.Group]) {
		t.heads[f.Group] = r
	}
	for _, request := range race.Trials(r) {
		t.waiting = append(t.waiting, trial{r, request})
	}
}

func saysMore(r, than *messages.Race) bool { return than == nil || finding.CompareAlike(r, than) < 0 }

func (t *trials) Next(draw) *messages.RunRequested {
	if t.Done() {
		return nil
	}
	isHead := func(w trial) bool { return t.heads[w.race.Finding] == w.race }
	next := slices.MinFunc(t.waiting, func(a, b trial) int {
		return cmp.Or(finding.Prefer(isHead(a), isHead(b)), finding.CompareAlike(a.race, b.race))
	})
	t.waiting = slices.DeleteFunc(t.waiting, func(w trial) bool { return w == next })
	return next.request
}

func (t *trials) Done() bool {
	t.waiting = slices.DeleteFunc(t.waiting, func(w trial) bool {
		return t.ledger.Tried(w.request.Trial) || t.best[w.race.Id] != w.race
	})
	return len(t.waiting) == 0
}
