package evolve

import (
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
)

// A survey checks a trace twice more, so one is asked for only when reversals run low.
const fewReversals, maxReversals = 2, 64

// reversals of one kind wait to be tried, the newest last. None is ever changed, so saved states share them.
type reversals []*messages.PendingReversal

func (e *Evolution) queueReversal(program *messages.Program, schedule *messages.Schedule, r *messages.Reversal) {
	pending := &messages.PendingReversal{Program: program, Schedule: schedule, Reversal: r}
	if r.Ordered {
		e.overtakes.push(pending)
	} else {
		e.reversals.push(pending)
	}
}

func (r *reversals) push(pending *messages.PendingReversal) {
	*r = append(*r, pending)
	*r = (*r)[max(0, len(*r)-maxReversals):]
}

// next repeats the surveyed run, which held nothing, exactly up to the first hold.
func (r *reversals) next() (*messages.Program, *messages.Schedule) {
	next := (*r)[len(*r)-1]
	*r = (*r)[:len(*r)-1]
	schedule := proto.CloneOf(next.Schedule)
	schedule.Holds = next.Reversal.Holds
	return next.Program, schedule
}
