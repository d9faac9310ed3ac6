package analysis

import (
	"cmp"
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// A Stake is a chance, and what its collision is worth.
type Stake struct {
	*messages.Chance
	Worth float64
}

// A Plan is a sweep that could be run: holds for some of one run's chances.
type Plan struct {
	Promise float64 // the worth that it can be expected to bring
	posts   [maxTogether]*post
	size    int
	last    uint32 // the seq of its last access
}

// A post is one hold, which serves all races with that very access by waiting for the last partner.
type post struct {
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

// PlanSweep chooses the stakes of one run that promise the most for the records that it takes to reach them.
func PlanSweep(schedule *messages.Schedule, stakes []Stake) (best Plan) {
	posts, room := postsFor(stakes), roomIn(schedule)
	for _, leader := range posts {
		for _, closer := range posts {
			if closer.First < leader.First {
				continue
			}
			if plan := between(posts, leader, closer, room); plan.Yield() > best.Yield() {
				best = plan
			}
		}
	}
	return best
}

// postsFor returns the most promising posts first. A site has room for one.
func postsFor(stakes []Stake) (posts []*post) {
	at := map[uint32]*post{} // by seq
	for _, s := range stakes {
		p := at[s.First]
		if p == nil {
			p = &post{Chance: s.Chance}
			at[s.First], posts = p, append(posts, p)
		} else if s.Second > p.Second {
			p.Chance = s.Chance
		}
		p.races, p.promise = append(p.races, s.Race), p.promise+s.Worth*Odds(s.Chance)
	}
	slices.SortStableFunc(posts, func(a, b *post) int { return cmp.Compare(b.promise, a.promise) })
	taken := map[uint32]bool{}
	posts = slices.DeleteFunc(posts, func(p *post) bool {
		repeated := taken[p.Hold.Pc]
		taken[p.Hold.Pc] = true
		return repeated
	})
	return posts[:min(len(posts), 3*maxTogether)]
}

func between(posts []*post, leader, closer *post, room int) Plan {
	plan := Plan{Promise: (leadersGain - 1) * leader.promise}
	plan.add(leader)
	for _, p := range posts {
		if p.First > leader.First && p.Second <= closer.Second && plan.size < room {
			plan.add(p)
		}
	}
	return plan
}

func (p *Plan) add(post *post) {
	p.posts[p.size] = post
	p.size, p.Promise, p.last = p.size+1, p.Promise+post.promise, max(p.last, post.Second)
}

// Yield is the promise for each record.
func (p *Plan) Yield() float64 { return p.Promise / float64(overhead+Deadline(p.last)) }

// Races returns those that the plan aims at.
func (p *Plan) Races() (races []string) {
	for _, post := range p.posts[:p.size] {
		races = append(races, post.races...)
	}
	return races
}

// Leaders returns the races of the first hold.
func (p *Plan) Leaders() []string {
	if p.size == 0 {
		return nil
	}
	return p.posts[0].races
}

// Schedule adds the plan's holds to the schedule that it was made for.
func (p *Plan) Schedule(schedule *messages.Schedule) *messages.Schedule {
	var holds []*messages.Hold
	for _, post := range p.posts[:p.size] {
		holds = append(holds, post.Hold)
	}
	schedule = extended(schedule, holds...)
	schedule.Coda, schedule.Deadline = coda, Deadline(p.last)
	return schedule
}

// Deadline is for a program's run that holds briefly for accesses up to a seq. It leaves
// room for them to come later than they did.
func Deadline(seq uint32) uint32 { return seq + seq/8 + 2*coda }
