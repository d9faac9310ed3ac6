package runner

import (
	"cmp"
	"context"
	"errors"
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/inspect"
	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/vmhost"
)

// A smaller program or another kernel has its flushes elsewhere, so a known loss is sought at this many.
const cutsWhenSought = 6

// An inspector is the VM as an inspection uses it. After its first error it does nothing.
type inspector struct {
	ctx     context.Context //nolint:containedctx // for as long as one run
	vm      *vmhost.VM
	program *effect.Program
	result  vmhost.Result // of the run under inspection
	err     error
}

func targetOf(vm *vmhost.VM) inspect.Target {
	fs := vm.FileSystem()
	return inspect.Target{
		Name: fs.Name, MountOptions: fs.MountOptions, Mkfs: fs.Mkfs, Fsck: fs.Fsck, OwnImage: fs.Image != "",
	}
}

// judge returns nil for a run that seeks a finding of another kind.
func (in *inspector) judge(request *messages.RunRequested, instructions []*messages.Instruction) *messages.Inspected {
	began, wanted := time.Now(), proto.CloneOf(request.Schedule.Inspection)
	if quarry := request.Quarry; quarry != nil {
		if quarry.Witness == "" {
			return nil
		}
		wanted.Only, wanted.Cuts = quarry.Witness, cutsWhenSought
	}
	inspected := inspect.Run(in, targetOf(in.vm), in.program, wanted, in.result.Log)
	if len(inspected.Breaches) > 0 && len(request.Schedule.Parks()) > 0 && request.Quarry == nil {
		in.markUnforced(inspected.Breaches, instructions, request.Schedule)
	}
	inspected.RealUs = uint32(time.Since(began).Microseconds())
	return inspected
}

// markUnforced repeats the run with no park. A bug that needs none would else be a new finding under each.
func (in *inspector) markUnforced(
	breaches []*messages.Breach, instructions []*messages.Instruction, schedule *messages.Schedule,
) {
	schedule = proto.CloneOf(schedule)
	schedule.Holds, schedule.Inspection.Cuts = nil, cutsWhenSought
	if len(breaches) == 1 {
		schedule.Inspection.Only = breaches[0].Witness
	}
	if in.err == nil {
		in.result, in.err = in.vm.Observe(in.ctx, instructions, schedule)
	}
	again := inspect.Run(in, targetOf(in.vm), in.program, schedule.Inspection, in.result.Log).Breaches
	for _, b := range breaches {
		b.Unforced = slices.ContainsFunc(again, func(other *messages.Breach) bool {
			return other.Witness == b.Witness && other.Aspect == b.Aspect
		})
	}
}

func (in *inspector) Rerun(program []*messages.Instruction) *observed.Log {
	var result vmhost.Result
	if in.err == nil {
		result, in.err = in.vm.ObserveUntraced(in.ctx, program)
	}
	return result.Log
}

func (in *inspector) Recover(kept []observed.Request, program []*messages.Instruction) *inspect.Recovery {
	if in.err != nil {
		return nil
	}
	result, err := in.vm.Recover(in.ctx, kept, program)
	fsck, checkErr := in.vm.Check(in.ctx, result)
	in.err = errors.Join(err, checkErr)
	if in.err != nil || result.Log == nil && !result.Outcome.IsKernelFailure() {
		return nil
	}
	return &inspect.Recovery{Log: result.Log, Console: result.Console, Fsck: fsck}
}

func (in *inspector) Check() *messages.Fsck {
	fsck, err := in.vm.Check(in.ctx, in.result)
	in.err = cmp.Or(in.err, err)
	return fsck
}
