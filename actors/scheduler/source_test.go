package scheduler

import (
	"testing"

	"github.com/fsrace/fsrace/messages"
)

// A tap always has a run, unless it is dry.
type tap struct {
	deaf
	dry   bool
	drawn int
}

func (s *tap) Done() bool { return s.dry }

func (s *tap) Next(draw) *messages.RunRequested {
	if s.dry {
		return nil
	}
	s.drawn++
	return &messages.RunRequested{}
}

func TestSharesFollowTheirWeights(t *testing.T) {
	for name, c := range map[string]struct {
		pressure pressure
		dry      []int
		want     [4]int
	}{
		"under little pressure":        {few, nil, [4]int{60, 40, 0, 20}},
		"a weight of 0 gets none":      {many, nil, [4]int{30, 90, 0, 0}},
		"the next source stands in":    {few, []int{1}, [4]int{60, 0, 40, 20}},
		"a dry share passes its turns": {few, []int{1, 2}, [4]int{90, 0, 0, 30}},
		"all are dry":                  {few, []int{0, 1, 2, 3}, [4]int{}},
	} {
		var taps [4]tap
		for _, i := range c.dry {
			taps[i].dry = true
		}
		m := mix{
			newShare(weights{3, 2, 1}, &taps[0]),
			newShare(weights{2, 2, 3}, &taps[1], &taps[2]),
			newShare(weights{1, 1, 0}, &taps[3]),
		}
		for range 120 {
			m.next(draw{}, c.pressure)
		}
		if got := [4]int{taps[0].drawn, taps[1].drawn, taps[2].drawn, taps[3].drawn}; got != c.want {
			t.Errorf("%s: got %v, want %v", name, got, c.want)
		}
	}
}

func TestAShareWithLongerRunsGetsFewer(t *testing.T) {
	var short, long tap
	m := mix{newShare(weights{1, 1, 1}, &short), newShare(weights{1, 1, 1}, &long)}
	for run := range uint64(1000) {
		before := long.drawn
		m.next(draw{run: run}, few)
		m.land(run, uint32(overhead+6*overhead*(long.drawn-before)))
	}
	if long.drawn < 190 || long.drawn > 220 {
		t.Errorf("runs of four times the cost were %d of 1000", long.drawn)
	}
}

func TestAFadingShareKeepsSomeRuns(t *testing.T) {
	for run, want := range map[uint64]int{0: 65, 10_000: 30, 1_000_000: 30} {
		var fading, steady tap
		m := append(mix{newShare(weights{1, 1, 1}, &fading)}.fading(), newShare(weights{1, 1, 1}, &steady))
		for range 130 {
			m.next(draw{run: run}, few)
		}
		if fading.drawn != want {
			t.Errorf("at run %d it has %d of 130, not %d", run, fading.drawn, want)
		}
	}
}
