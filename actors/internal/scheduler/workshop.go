package scheduler

import (
	"iter"
	"math/rand/v2"
	"slices"

	"github.com/fsrace/fsrace/actors/internal/hunt"
	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// A workshop minimises the most telling race of each finding. Only its results are
// journalled, so what is under way at a restart begins again.
type workshop struct {
	heads   map[string]*messages.Race // by finding
	done    map[string]bool           // likewise: minimised, or under way
	waiting []string
	ready   []*job          // those whose last run has come back
	flying  map[uint64]*job // by run
}

// A job is hunt.Minimise as a coroutine, which stands still while its run is in flight.
type job struct {
	next     func() (*messages.RunRequested, bool)
	stop     func()
	request  *messages.RunRequested
	sighting *messages.Sighting
	result   *messages.Minimised
}

func newWorkshop() workshop {
	return workshop{heads: map[string]*messages.Race{}, done: map[string]bool{}, flying: map[uint64]*job{}}
}

func (w *workshop) add(race *messages.Race) {
	head := w.heads[race.Finding]
	if !race.Shown() || head != nil && analysis.Compare(race, head) >= 0 {
		return
	}
	if w.heads[race.Finding] = race; head == nil {
		w.waiting = append(w.waiting, race.Finding)
	}
}

// next returns a run of a job under way, or else begins the most telling finding's.
func (w *workshop) next(seed, run uint64) *messages.RunRequested {
	if len(w.ready) == 0 {
		if w.waiting = slices.DeleteFunc(w.waiting, func(finding string) bool { return w.done[finding] }); len(w.waiting) == 0 {
			return nil
		}
		finding := slices.MinFunc(w.waiting, func(a, b string) int { return analysis.Compare(w.heads[a], w.heads[b]) })
		w.done[finding], w.ready = true, append(w.ready, begin(w.heads[finding], rand.New(rand.NewPCG(seed, run))))
	}
	w.flying[run], w.ready = w.ready[0], w.ready[1:]
	return w.flying[run].request
}

func begin(race *messages.Race, random *rand.Rand) *job {
	j := &job{}
	j.next, j.stop = iter.Pull(func(yield func(*messages.RunRequested) bool) {
		j.result = hunt.Minimise(func(request *messages.RunRequested) *messages.Sighting {
			if !yield(request) {
				return nil
			}
			return j.sighting
		}, race, random)
	})
	j.request, _ = j.next() // there is always a first run
	return j
}

// learn returns a job's result if this was its last run. A run that is lost, or left no trace, saw nothing.
func (w *workshop) learn(run uint64, sighting *messages.Sighting) *messages.Minimised {
	j, more := w.flying[run], false
	if delete(w.flying, run); j == nil {
		return nil
	}
	if j.sighting = sighting; sighting == nil {
		j.sighting = &messages.Sighting{}
	}
	if j.request, more = j.next(); more {
		w.ready = append(w.ready, j)
	}
	return j.result
}

func (w *workshop) close() {
	for _, j := range w.ready {
		j.stop()
	}
	for _, j := range w.flying {
		j.stop()
	}
}
