package usage

import "golang.org/x/arch/x86/x86asm"

// A taint says how a register or a stack slot depends on the value. The zero taint does not.
type taint struct {
	live    uint64 // its bits that are copies of the value's
	shift   uint8  // how much higher those are in the value
	derived bool   // it was computed from bits that are counted already
}

func (t taint) tainted() bool { return t.live != 0 || t.derived }

func (t taint) keep(bits uint64) taint {
	t.live &= bits
	if t.live == 0 {
		t.shift = 0
	}
	return t
}

func (t taint) shiftRight(n uint8) taint {
	t.live >>= n
	t.shift += n
	return t.keep(^uint64(0))
}

func ones(n int) uint64 { return 1<<n - 1 }

// A state is where the value is at one instruction.
type state struct {
	registers [16]taint
	spills    [4]spill
	flags     bool
}

type spill struct {
	slot x86asm.Mem
	taint
}

// Registers by the number that instructions give them.
const rax = 0

var (
	arguments = []int{7, 6, 2, 1, 8, 9}
	implicit  = []int{0, 1, 2, 6, 7}
	clobbered = []int{0, 1, 2, 6, 7, 8, 9, 10, 11}
)

// register returns the number of a general register, and which of its bits r is.
func register(r x86asm.Reg) (number, low, width int, general bool) {
	switch {
	case r >= x86asm.AL && r <= x86asm.BL:
		return int(r - x86asm.AL), 0, 8, true
	case r >= x86asm.AH && r <= x86asm.BH:
		return int(r - x86asm.AH), 8, 8, true
	case r >= x86asm.SPB && r <= x86asm.R15B:
		return int(r-x86asm.SPB) + 4, 0, 8, true
	case r >= x86asm.AX && r <= x86asm.R15:
		return int(r-x86asm.AX) % 16, 0, 16 << ((r - x86asm.AX) / 16), true
	default:
		return 0, 0, 0, false
	}
}

func (s *state) register(r x86asm.Reg) taint {
	number, low, width, general := register(r)
	if !general {
		return taint{}
	}
	return s.registers[number].shiftRight(uint8(low)).keep(ones(width))
}

// spilled returns the value in a slot of the frame. A narrower load may read a part of one.
func (s *state) spilled(slot x86asm.Mem, bytes int) taint {
	for _, sp := range s.spills {
		skipped := slot.Disp - sp.slot.Disp
		if sp.tainted() && sp.slot.Base == slot.Base && skipped >= 0 && skipped < 8 {
			if part := sp.shiftRight(uint8(8 * skipped)).keep(ones(8 * bytes)); part.live != 0 || skipped == 0 {
				return part
			}
		}
	}
	return taint{}
}

// spill reports whether there was room.
func (s *state) spill(slot x86asm.Mem, value taint) bool {
	for i := range s.spills {
		if s.spills[i].slot == slot {
			s.spills[i] = spill{}
		}
	}
	for i := range s.spills {
		if value.tainted() && !s.spills[i].tainted() {
			s.spills[i] = spill{slot, value}
			value = taint{}
		}
	}
	return !value.tainted()
}
