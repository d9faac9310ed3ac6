package runner

import (
	"cmp"
	"context"
	"errors"
	"time"

	"github.com/fsrace/fsrace/analysis/inspect"
	"github.com/fsrace/fsrace/corpus/effect"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/observed"
	"github.com/fsrace/fsrace/vmhost"
)

const (
	// A smaller program or another kernel has its flushes elsewhere, so a known loss is sought at this many.
	cutsWhenSought = 4
	// It takes many more to keep the same requests by chance.
	cutsWhenReordered = 24
)

// An inspector is the VM as an inspection uses it. After its first error it does nothing.
type inspector struct {
	ctx    context.Context //nolint:containedctx // for as long as one run
	vm     *vmhost.VM
	result vmhost.Result // of the run under inspection
	reruns uint32
	err    error
}

func targetOf(vm *vmhost.VM) inspect.Target {
	fs := vm.FileSystem()
	return inspect.Target{
		Name: fs.Name, MountOptions: fs.MountOptions, Mkfs: fs.Mkfs, Fsck: fs.Fsck, Extras: fs.Extras,
		OwnImage: fs.Image != "", Volatile: fs.Volatile,
	}
}

// judge returns nil for a run that seeks a finding of another kind.
func (in *inspector) judge(request *messages.RunRequested, program *effect.Program) *messages.Inspected {
	began, wanted := time.Now(), request.Schedule.Inspection
	if request.Quarry != nil {
		if request.Quarry.Witness == "" {
			return nil
		}
		wanted = seeking(request.Quarry.Witness, request.Quarry.Reordered, wanted)
	}
	inspected := inspect.Run(in, targetOf(in.vm), program, wanted, in.result.Log)
	if request.Quarry == nil && request.Schedule.InTurn {
		for _, breach := range inspected.Breaches {
			in.attribute(breach, request, program)
		}
	}
	inspected.Reruns, inspected.RealUs = in.reruns, uint32(time.Since(began).Microseconds())
	return inspected
}

func seeking(witness string, reordered bool, as *messages.Inspection) *messages.Inspection {
	wanted := &messages.Inspection{Thorough: as.Thorough, Cuts: cutsWhenSought, CutSeed: as.CutSeed, Only: witness}
	if reordered {
		wanted.Cuts = cutsWhenReordered
	}
	return wanted
}

func (in *inspector) Rerun(program []*messages.Instruction) *observed.Log {
	var result vmhost.Result
	in.reruns++
	if in.err == nil {
		result, in.err = in.vm.ObserveUntraced(in.ctx, program)
	}
	return result.Log
}

func (in *inspector) Recover(kept []observed.Request, program []*messages.Instruction) *inspect.Recovery {
	if in.err != nil {
		return nil
	}
	in.reruns++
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

func (in *inspector) Console() string { return in.result.Console }
