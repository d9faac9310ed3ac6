package scheduler_test

import (
	"fmt"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/scheduler"
	"github.com/fsrace/fsrace/messages"
)

// chancesAt has a race for each site, at a seq that grows with it.
func chancesAt(pcs ...uint32) (chances []*messages.Chance) {
	for _, pc := range pcs {
		chances = append(chances, &messages.Chance{
			Race: fmt.Sprint(pc), Hidden: true, Hold: &messages.Hold{Pc: pc}, First: 100 * pc, Second: 100*pc + 50,
		})
	}
	return chances
}

func (w *world) offer(chances []*messages.Chance) {
	request := &messages.RunRequested{Program: &messages.Program{}, Schedule: &messages.Schedule{}}
	w.scheduler.Learn(&messages.RunJudged{Request: request, Chances: chances}, w.now)
}

// sweeps plans a window of runs, and returns the sites at which each of its sweeps holds.
func (w *world) sweeps(t *testing.T) (sweeps [][]uint32) {
	for _, request := range w.plan() {
		w.scheduler.Learn(&messages.RunJudged{Request: request}, w.now)
		var pcs []uint32
		for _, hold := range request.Schedule.Holds {
			pcs = append(pcs, hold.Pc)
		}
		if len(pcs) == 0 {
			continue
		}
		slices.Sort(pcs)
		if request.Schedule.Deadline <= 100*pcs[len(pcs)-1]+50 {
			t.Errorf("the sweep of %v ends at %d", pcs, request.Schedule.Deadline)
		}
		sweeps = append(sweeps, pcs)
	}
	return sweeps
}

func TestSweeps(t *testing.T) {
	for name, c := range map[string]struct {
		runs     [][]uint32
		collided string
		want     string
	}{
		"take each chance once":         {runs: [][]uint32{{1, 2, 3}}, want: "[[1 2 3]]"},
		"leave what has collided":       {runs: [][]uint32{{1, 2, 3}}, collided: "2", want: "[[1 3]]"},
		"do the cheap part first":       {runs: [][]uint32{{1, 2, 30_000, 30_001}}, want: "[[1 2] [30000 30001]]"},
		"prefer the run with more":      {runs: [][]uint32{{1, 2, 3}, {4}}, want: "[[1 2 3] [4]]"},
		"prefer what more programs had": {runs: [][]uint32{{1}, {1}, {2}}, want: "[[1] [2]]"},
	} {
		t.Run(name, func(t *testing.T) {
			w := newWorld(t, 12, scheduler.Settings{})
			for _, pcs := range c.runs {
				w.offer(chancesAt(pcs...))
			}
			collided := &messages.Race{Id: c.collided, Confirmed: true, HiddenBy: "same-value"}
			w.append(collided.AsFinding().Event())
			if got := fmt.Sprint(w.sweeps(t)); got != c.want {
				t.Errorf("got %s, want %s", got, c.want)
			}
		})
	}
}

func TestSweepsGiveUpOnARaceThatNeverCollides(t *testing.T) {
	w := newWorld(t, 12, scheduler.Settings{})
	sweeps := 0
	for range 100 {
		w.offer(chancesAt(1))
		sweeps += len(w.sweeps(t))
	}
	if sweeps < 3 || sweeps > 12 {
		t.Errorf("100 chances got %d sweeps", sweeps)
	}
}
