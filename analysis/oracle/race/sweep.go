package race

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// A WeightedChance is a chance, and what its collision is worth.
type WeightedChance struct {
	*messages.Chance
	Worth float64
}

// A Sweep repeats a run, with holds for several of the races that it predicted.
type Sweep struct {
	Promise float64 // the worth that it can be expected to bring
	holds   [maxTogether]*sweepHold
	size    int
	last    uint32 // the seq of its last access
}

// A sweepHold serves all races with that very access by waiting for the last partner.
type sweepHold struct {
	*messages.Chance
	races   []string
	promise float64
}

const (
	// The first hold is reached exactly as predicted, which makes it this many times as good.
	leadersGain = 2
	// What any run costs besides its records, in records.
	overhead = 100_000
)

// PlanSweep chooses the chances of one run that promise the most for the records that it takes to reach them.
func PlanSweep(schedule *messages.Schedule, chances []WeightedChance) (best Sweep) {
	holds, room := holdsFor(chances), roomIn(schedule)
	for _, leader := range holds {
		for _, closer := range holds {
			if closer.First < leader.First {
				continue
			}
			if sweep := between(holds, leader, closer, room); sweep.Yield() > best.Yield() {
				best = sweep
			}
		}
	}
	return best
}

// holdsFor returns the most promising holds first. A site has room for one.
func holdsFor(chances []WeightedChance) (holds []*sweepHold) {
	at := map[uint32]*sweepHold{} // by seq
	for _, c := range chances {
		h := at[c.First]
		if h == nil {
			h = &sweepHold{Chance: c.Chance}
			at[c.First] = h
			holds = append(holds, h)
		} else if c.Second > h.Second {
			h.Chance = c.Chance
		}
		h.races = append(h.races, c.Race)
		h.promise += c.Worth * odds(c.Chance)
	}
	slices.SortStableFunc(holds, func(a, b *sweepHold) int { return cmp.Compare(b.promise, a.promise) })
	taken := map[uint32]bool{}
	holds = slices.DeleteFunc(holds, func(h *sweepHold) bool {
		repeated := taken[h.Hold.Pc]
		taken[h.Hold.Pc] = true
		return repeated
	})
	return holds[:min(len(holds), 3*maxTogether)]
}

func between(holds []*sweepHold, leader, closer *sweepHold, room int) Sweep {
	sweep := Sweep{Promise: (leadersGain - 1) * leader.promise}
	sweep.add(leader)
	for _, h := range holds {
		if h.First > leader.First && h.Second <= closer.Second && sweep.size < room {
			sweep.add(h)
		}
	}
	return sweep
}

func (s *Sweep) add(h *sweepHold) {
	s.holds[s.size] = h
	s.size++
	s.Promise += h.promise
	s.last = max(s.last, h.Second)
}

// Yield is the promise for each record.
func (s *Sweep) Yield() float64 { return s.Promise / float64(overhead+deadline(s.last)) }

// Races returns those that the sweep aims at.
func (s *Sweep) Races() (races []string) {
	for _, h := range s.holds[:s.size] {
		races = append(races, h.races...)
	}
	return races
}

// Leaders returns the races of the first hold.
func (s *Sweep) Leaders() []string {
	if s.size == 0 {
		return nil
	}
	return s.holds[0].races
}

// Schedule adds the sweep's holds to the schedule that it was made for.
func (s *Sweep) Schedule(schedule *messages.Schedule) *messages.Schedule {
	var holds []*messages.Hold
	for _, h := range s.holds[:s.size] {
		holds = append(holds, h.Hold)
	}
	schedule = extended(schedule, holds...)
	schedule.Coda = recordsAfterHold
	schedule.Deadline = deadline(s.last)
	return schedule
}

// deadline is for a program's run that holds briefly for accesses up to a seq. It leaves
// room for them to come later than they did.
func deadline(seq uint32) uint32 { return seq + seq/8 + 2*recordsAfterHold }
