package runner

import (
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/inspect"
	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
)

// attribute learns what a breach needs of its run. A bug that needs no park would else be a new
// finding under each, and one that needs some call would mask those that need another.
func (in *inspector) attribute(b *messages.Breach, request *messages.RunRequested, program *effect.Program) {
	if len(request.Schedule.Parks()) > 0 {
		unheld := proto.CloneOf(request)
		unheld.Schedule = request.Schedule.Unheld()
		if b.Unforced = in.recurs(b, unheld); !b.Unforced {
			b.Intruders = in.needed(b, request, intrudersOf(request))
			return
		}
		request = unheld
	}
	// What a cut loses depends on timing, so any call may seem to be needed for that.
	rare := rareCallsOf(program)
	if b.Witness != messages.ByPowerCut && len(rare) > 0 && !in.recurs(b, without(request, slices.Concat(rare...))) {
		b.RareCalls = in.needed(b, request, rare)
	}
}

// needed leaves out one set of calls after another, from the last on, and names those that a breach cannot do without.
func (in *inspector) needed(b *messages.Breach, request *messages.RunRequested, sets [][]int) (names []string) {
	for _, calls := range slices.Backward(sets) {
		if fewer := without(request, calls); in.recurs(b, fewer) {
			request = fewer
		} else {
			names = append(names, request.Program.Calls[calls[0]].Name)
		}
	}
	return names
}

// without puts a call that does nothing in the place of each of some, so that the others keep their numbers.
func without(request *messages.RunRequested, calls []int) *messages.RunRequested {
	request = proto.CloneOf(request)
	for _, i := range calls {
		request.Program.Calls[i] = &messages.Call{
			Thread: request.Program.Calls[i].Thread, Name: "statfs",
			Arguments: []*messages.Argument{{Value: &messages.Argument_Text{Text: "."}}},
		}
	}
	return request
}

// intrudersOf returns a set for each call during the last park that returns no descriptor.
func intrudersOf(request *messages.RunRequested) (sets [][]int) {
	parks := request.Schedule.Parks()
	park := parks[len(parks)-1]
	for i, call := range request.Program.Calls {
		if int(park.Call) < i && i < int(park.Until) && !call.Opens() {
			sets = append(sets, []int{i})
		}
	}
	return sets
}

// rareCallsOf returns a set for each name.
func rareCallsOf(program *effect.Program) (sets [][]int) {
	places := map[string]int{}
	for i, call := range program.Calls {
		if !call.IsRare {
			continue
		}
		if _, known := places[call.Name]; !known {
			places[call.Name], sets = len(sets), append(sets, nil)
		}
		sets[places[call.Name]] = append(sets[places[call.Name]], i)
	}
	return sets
}

// recurs makes a run with only the breach's own witness.
func (in *inspector) recurs(b *messages.Breach, request *messages.RunRequested) bool {
	instructions, effects, err := instructionsOf(in.vm, request)
	if in.err != nil || err != nil || effects == nil {
		return false
	}
	in.result, in.err = in.vm.Observe(in.ctx, instructions, request.Schedule)
	wanted := seeking(b.Witness, b.Reordered, request.Schedule.Inspection)
	again := inspect.Run(in, targetOf(in.vm), effects, wanted, in.result.Log)
	return slices.ContainsFunc(again.Breaches, func(other *messages.Breach) bool {
		return other.Witness == b.Witness && other.Aspect == b.Aspect
	})
}
