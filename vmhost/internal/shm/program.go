package shm

import (
	"fmt"
	"math"
	"math/rand/v2"

	"github.com/fsrace/fsrace/messages"
)

// SetProgram lays out what the executor is to mount and run.
func (m Memory) SetProgram(fs, mountOptions string, instructions []*messages.Instruction) error {
	p := &m.shared().program
	*p = program{}
	if len(fs) >= len(p.fs) || len(mountOptions) >= len(p.mountOptions) {
		return fmt.Errorf("the mount options are longer than %d bytes", len(p.mountOptions)-1)
	}
	if len(instructions) > maxInstructions {
		return fmt.Errorf("the program has more than %d calls", maxInstructions)
	}
	copy(p.fs[:], fs)
	copy(p.mountOptions[:], mountOptions)
	for i, in := range instructions {
		if err := p.add(in); err != nil {
			return fmt.Errorf("call %d %w", i+1, err)
		}
	}
	return nil
}

func (p *program) add(in *messages.Instruction) error {
	flat := &p.instructions[p.nrInstructions]
	if in.Thread >= maxThreads || len(in.After) > maxAfter || len(in.Operands) > len(flat.operands) {
		return fmt.Errorf("exceeds %d threads, %d dependencies or %d arguments", maxThreads, maxAfter, len(flat.operands))
	}
	flat.thread, flat.syscall = in.Thread, in.Syscall
	flat.nrAfter = uint32(copy(flat.after[:], in.After))
	for i, o := range in.Operands {
		switch value := o.Value.(type) {
		case *messages.Operand_Constant:
			flat.operands[i] = operand{operandConstant, value.Constant}
		case *messages.Operand_Result:
			flat.operands[i] = operand{operandResult, uint64(value.Result)}
		case *messages.Operand_Buffer:
			flat.operands[i] = operand{kind: operandBuffer}
		case *messages.Operand_Data:
			if int(p.dataSize)+len(value.Data) > dataSize {
				return fmt.Errorf("takes the program's strings past %d bytes", dataSize)
			}
			flat.operands[i] = operand{operandData, uint64(p.dataSize)}
			p.dataSize += uint32(copy(p.data[p.dataSize:], value.Data))
		}
	}
	p.nrInstructions++
	return nil
}

// SetSchedule fills the ring of delays and arms the holds. It follows Clear.
func (m Memory) SetSchedule(schedule *messages.Schedule) error {
	if len(schedule.GetHolds()) > maxHolds {
		return fmt.Errorf("the schedule has more than %d holds", maxHolds)
	}
	s := m.shared()
	random := rand.NewPCG(schedule.GetSeed(), 0)
	for i := range s.delays {
		s.delays[i] = delay{gap: math.MaxInt32}
		if gap, length := uint64(schedule.GetMeanGap()), uint64(schedule.GetMaxDelay()); gap > 0 && length > 0 {
			// PCG's own output is fixed for good, so a stored schedule keeps its meaning.
			s.delays[i] = delay{gap: uint32(random.Uint64() % (2 * gap)), length: uint32(1 + random.Uint64()%length)}
		}
	}
	for i, h := range schedule.GetHolds() {
		s.holds[i] = hold{addr: h.Address, pc: h.Pc, partner: h.Partner, tries: h.Tries, patienceUS: h.PatienceUs, mode: uint32(h.Mode)}
		s.countdown[siteSlot(h.Pc)] = uint16(min(h.Skip, math.MaxUint16-1) + 1)
	}
	return nil
}
