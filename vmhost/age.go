package vmhost

import (
	"context"
	"encoding/binary"
	"fmt"
	"math"
	"slices"
	"time"

	"golang.org/x/sys/unix"
	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/vmhost/internal/qemu"
	"github.com/fsrace/fsrace/vmhost/internal/shm"
	"github.com/fsrace/fsrace/vmhost/internal/vm"
)

// Ageing takes a few seconds on an idle machine.
const ageingLimit = 5 * time.Minute

// age replaces the machine's image with what the ageing program leaves of it.
func (m *Machine) age(ctx context.Context, g *Guest) (err error) {
	recipe := []string{fmt.Sprint(m.fs.Mkfs, m.fs.MkfsDefaults, m.fs.Size, m.fs.blank(), m.fs.mount()), m.fs.Image}
	for _, call := range m.fs.Ageing {
		packed, err := proto.MarshalOptions{Deterministic: true}.Marshal(call)
		if err != nil {
			return err
		}
		recipe = append(recipe, string(packed))
	}
	m.parts[diskPart] = g.file("aged-" + messages.ID(recipe...))
	m.disk, err = cached(ctx, m.parts[diskPart], g.host.Progress, func() (shm.Disk, error) {
		g.host.Progress("ageing the image")
		v, err := m.belowOverlay().Start(ctx)
		if err != nil {
			return shm.Disk{}, err
		}
		defer v.Close()
		result, err := v.run(ctx, vm.Job{Instructions: anHourEarlier(m.fs.Ageing), KeepDisk: true, Limit: ageingLimit})
		if err == nil && result.Outcome.IsKernelFailure() {
			err = vm.KernelFailure(fmt.Errorf("the kernel %s while it aged the image, which --fresh leaves out:\n%s",
				result.Outcome.Word(), result.Console))
		}
		if err != nil {
			return shm.Disk{}, err
		}
		return v.poisonFreeSpace(ctx, result.Disk)
	})
	return err
}

// belowOverlay returns the machine with programs in its lower layer, if it has one.
func (m *Machine) belowOverlay() *Machine {
	return &Machine{RunLimit: m.RunLimit, fs: m.fs, disk: m.disk, snapshot: m.snapshot, isBelow: true}
}

func address(data []byte) *messages.Operand {
	return &messages.Operand{Value: &messages.Operand_Data{Data: data}}
}

// anHourEarlier sets the clock back in a program's first call. Every run starts at one time of day, and
// a change would else have the very time stamp that its file has from the ageing.
func anHourEarlier(program []*messages.Instruction) []*messages.Instruction {
	timespec := make([]byte, 16)
	binary.LittleEndian.PutUint64(timespec, uint64(qemu.PowerOn.Add(-time.Hour).Unix()))
	program = slices.Clone(program)
	program[0] = proto.CloneOf(program[0])
	program[0].Actions = append(program[0].Actions, &messages.Action{
		Syscall: unix.SYS_CLOCK_SETTIME, Operands: []*messages.Operand{{}, address(timespec)}, CleansUp: true,
	})
	return program
}

// poisonFreeSpace has the file system discard it. An image on which that poisons nothing stays as it is.
func (v *VM) poisonFreeSpace(ctx context.Context, disk shm.Disk) (shm.Disk, error) {
	const fitrim = 0xc0185879
	wholeDisk := make([]byte, 24) // a struct fstrim_range
	binary.LittleEndian.PutUint64(wholeDisk[8:], math.MaxInt64)
	job := v.machine.job(vm.Job{Untraced: true, KeepDisk: true, Limit: ageingLimit})
	job.Disk, job.Instructions = disk, []*messages.Instruction{{Actions: []*messages.Action{
		{Syscall: unix.SYS_OPEN, Operands: []*messages.Operand{address([]byte(".\x00"))}},
		{Syscall: unix.SYS_IOCTL, Operands: []*messages.Operand{
			{Value: &messages.Operand_Earlier{}}, {Value: &messages.Operand_Constant{Constant: fitrim}},
			address(wholeDisk),
		}},
	}}}
	result, err := v.vm.Run(ctx, job)
	if result.Outcome != messages.Outcome_OUTCOME_COMPLETE || result.Disk.Poisoned == nil {
		return disk, err
	}
	return result.Disk, err
}
