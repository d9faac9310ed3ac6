package evolve

import (
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A survey checks a trace twice more, so one is asked for only when reversals run low.
const fewReversals, maxReversals = 2, 64

// reversals of one kind wait to be tried, the newest last.
type reversals []reversal

type reversal struct {
	of    *messages.RunRequested
	holds []*messages.Hold
}

func (r *reversals) add(of *messages.RunRequested, found []*messages.Reversal, ordered bool) {
	for _, f := range found {
		if f.Ordered == ordered {
			*r = append(*r, reversal{of, f.Holds})
		}
	}
	*r = (*r)[max(0, len(*r)-maxReversals):]
}

// next repeats the surveyed run, which held nothing, exactly up to the first hold.
func (r *reversals) next() (*messages.Program, *messages.Schedule) {
	next := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	schedule := proto.CloneOf(next.of.Schedule)
	schedule.Holds = next.holds
	return next.of.Program, schedule
}
