package upkeep

import (
	"slices"

	"github.com/fsrace/fsrace/messages"
)

// The merger must give a run that is delivered again the judgement that it gave
// before. This is more runs than a large cluster has in flight.
const recentGrowth = 8192

// Compact returns events that every core folds to the state that the given ones fold to. What grew with runs and not
// with discoveries is joined or left out. A snapshot is so events and not state: a core needs no second way to
// load itself, and new code reads old snapshots as it reads old journals.
func Compact(events []*messages.Event) (kept []*messages.Event) {
	var reserved, learnt *messages.Event
	var growth []*messages.Event
	tried := &messages.ConfirmationTried{}
	for _, event := range events {
		switch change := event.Change.(type) {
		case *messages.Event_TakenOver:
		case *messages.Event_RunsReserved:
			reserved = event
		case *messages.Event_LearningSaved:
			learnt = event
		case *messages.Event_ConfirmationTried:
			tried.Predictions = append(tried.Predictions, change.ConfirmationTried.Predictions...)
		case *messages.Event_CoverageGrew:
			growth = append(growth, event)
		default:
			kept = append(kept, event)
		}
	}
	for _, last := range []*messages.Event{reserved, learnt} {
		if last != nil {
			kept = append(kept, last)
		}
	}
	if len(tried.Predictions) > 0 {
		kept = append(kept, &messages.Event{Change: &messages.Event_ConfirmationTried{ConfirmationTried: tried}})
	}
	return append(kept, joinOld(growth)...)
}

func joinOld(growth []*messages.Event) []*messages.Event {
	old := len(growth) - recentGrowth
	if old < 2 {
		return growth
	}
	all := &messages.Coverage{}
	for _, event := range growth[:old] {
		coverage := event.GetCoverageGrew().Coverage
		all.Branches = append(all.Branches, coverage.GetBranches()...)
		all.Aliases = append(all.Aliases, coverage.GetAliases()...)
		all.Orders = append(all.Orders, coverage.GetOrders()...)
	}
	joined := &messages.Event_CoverageGrew{CoverageGrew: &messages.CoverageGrew{Coverage: all}}
	return slices.Insert(growth[old:], 0, &messages.Event{Change: joined})
}
