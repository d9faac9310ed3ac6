package scheduler

import (
	"cmp"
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
	ready   []*job                // those whose last run has come back
	flying  map[uint64]*job       // by run
	results []*messages.Minimised // that learn has yet to return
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

// learn returns a job's result if this was its last run, or else one whose last run was lost.
func (w *workshop) learn(run uint64, sighting *messages.Sighting) (result *messages.Minimised) {
	w.advance(run, sighting)
	if len(w.results) > 0 {
		result, w.results = w.results[0], w.results[1:]
	}
	return result
}

// lose gives up on a run. If it was a job's last, the result is journalled when the next run of any kind comes back.
func (w *workshop) lose(run uint64) { w.advance(run, nil) }

// advance resumes the job that a run belongs to, if any. A run that is lost, or left no trace, saw nothing.
func (w *workshop) advance(run uint64, sighting *messages.Sighting) {
	j := w.flying[run]
	if j == nil {
		return
	}
	delete(w.flying, run)
	j.sighting = cmp.Or(sighting, &messages.Sighting{})
	var more bool
	j.request, more = j.next()
	if more {
		w.ready = append(w.ready, j)
	} else {
		w.results = append(w.results, j.result)
	}
}

func (w *workshop) close() {
	for _, j := range w.ready {
		j.stop()
	}
	for _, j := range w.flying {
		j.stop()
	}
}
