package runner

import (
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
	for _, i := range slices.Backward(intrudersOf(request)) {
		fewer, call := proto.CloneOf(request), request.Program.Calls[i]
		fewer.Program.Calls[i] = &messages.Call{Thread: call.Thread, Name: "statfs", Arguments: []*messages.Argument{
			{Value: &messages.Argument_Text{Text: "."}},
		}}
		if in.recurs(b, fewer) {
			request = fewer
		} else {
			b.Intruders = append(b.Intruders, call.Name)
		}
	}
}

// intrudersOf returns the indexes of the calls during the first park that return no descriptor.
func intrudersOf(request *messages.RunRequested) (intruders []int) {
	park := request.Schedule.Parks()[0]
	for i, call := range request.Program.Calls {
		if int(park.Call) < i && i < int(park.Until) && !call.Opens() {
			intruders = append(intruders, i)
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
