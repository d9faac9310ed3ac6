package runner

import (
	"maps"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/inspect"
	"github.com/fsrace/fsrace/messages"
)

// attribute learns what a breach needs of its run's parks. A bug that needs none would else be
// a new finding under each, and one that needs some intruder would mask those that need another.
func (in *inspector) attribute(b *messages.Breach, request *messages.RunRequested) {
	unheld := proto.CloneOf(request)
	unheld.Schedule.Holds = nil
	b.Unforced = in.recurs(b, unheld)
	if b.Unforced {
		return
	}
	intruders := intrudersOf(request)
	for _, thread := range slices.Sorted(maps.Keys(intruders)) {
		fewer, calls := proto.CloneOf(request), intruders[thread]
		for _, i := range calls {
			fewer.Program.Calls[i] = &messages.Call{Thread: thread, Name: "statfs", Arguments: []*messages.Argument{
				{Value: &messages.Argument_Text{Text: "."}},
			}}
		}
		if in.recurs(b, fewer) {
			request = fewer
		} else {
			b.Intruders = append(b.Intruders, request.Program.Calls[calls[len(calls)-1]].Name)
		}
	}
}

// intrudersOf returns, by thread, the indexes of the calls during the first park that return no descriptor.
func intrudersOf(request *messages.RunRequested) map[uint32][]int {
	park, intruders := request.Schedule.Parks()[0], map[uint32][]int{}
	for i, call := range request.Program.Calls {
		if int(park.Call) < i && i < int(park.Until) && !call.Opens() {
			intruders[call.Thread] = append(intruders[call.Thread], i)
		}
	}
	return intruders
}

// recurs makes a run with only the breach's own witness.
func (in *inspector) recurs(b *messages.Breach, request *messages.RunRequested) bool {
	instructions, effects, err := instructionsOf(in.vm, request)
	if in.err != nil || err != nil || effects == nil {
		return false
	}
	in.result, in.err = in.vm.Observe(in.ctx, instructions, request.Schedule)
	wanted := seeking(b.Witness, request.Schedule.Inspection)
	again := inspect.Run(in, targetOf(in.vm), effects, wanted, in.result.Log)
	return slices.ContainsFunc(again.Breaches, func(other *messages.Breach) bool {
		return other.Witness == b.Witness && other.Aspect == b.Aspect
	})
}
