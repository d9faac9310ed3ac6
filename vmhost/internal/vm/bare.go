package vm

import (
	"context"
	"maps"
	"slices"
)

// A call is five bytes long, and so is this instruction that does nothing.
var nop = []byte{0x0f, 0x1f, 0x44, 0x00, 0x00}

// withoutHooks returns the snapshot with no call of a hook in its kernel. Even a hook that returns
// at once costs QEMU two lookups of translated code, which is most of the time of an untraced run.
func (s *Snapshot) withoutHooks() *Snapshot {
	const pageSize = 4096
	bare := &Snapshot{Large: s.Large, RAM: maps.Clone(s.RAM), Plain: s.Plain, Fast: s.Fast}
	copied := map[int64]bool{}
	for _, call := range s.HookCalls {
		for i, b := range nop {
			at := int64(call) + int64(i)
			if number := at / pageSize; !copied[number] {
				bare.RAM[number], copied[number] = slices.Clone(s.RAM[number]), true
			}
			bare.RAM[at/pageSize][at%pageSize] = b
		}
	}
	return bare
}

// RunBare is Run for an untraced job, in a second QEMU whose kernel calls no hook. If the kernel
// fails there, Run repeats the job, so that only what happens in the real one counts.
func (v *VM) RunBare(ctx context.Context, job Job) (result Result, err error) {
	if !v.fast || len(v.snapshot.HookCalls) == 0 {
		return v.Run(ctx, job)
	}
	bare := v.snapshot.bare()
	if v.bare == nil {
		v.bare, err = resume(ctx, bare, bare.Fast)
		if err != nil {
			return result, err
		}
	}
	result, err = v.bare.run(ctx, bare, job)
	if err != nil || !result.Outcome.IsKernelFailure() {
		return result, err
	}
	v.bare.close()
	v.bare = nil
	return v.Run(ctx, job)
}

// bare is withoutHooks, once for all VMs.
func (s *Snapshot) bare() *Snapshot {
	s.makeBare.Do(func() { s.madeBare = s.withoutHooks() })
	return s.madeBare
}
