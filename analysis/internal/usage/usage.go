// Package usage reads the machine code after a load, to learn what is done with
// its value. A hook tells only an address and a size.
package usage

import (
	"regexp"
	"slices"

	"golang.org/x/arch/x86/x86asm"

	"github.com/fsrace/fsrace/messages"
)

// A Use is what a function may do with a value that it has read, on any path.
type Use struct {
	Bits         uint64 // those that matter; all, where the code cannot be followed
	Branches     bool   // it decides a branch
	DecidesStore bool   // and only one way of that branch starts with a given store
	Stored       bool   // it, or something made of it, is written to memory
	Escapes      bool   // it is passed, returned, or used as an address
}

var unknown = Use{Bits: ^uint64(0), Escapes: true}

const (
	// The load comes within a few instructions of its hook.
	maxToLoad = 10
	// A value that is still live after this many instructions is taken to be used whole.
	maxSteps = 20_000
	// How far a branch is followed in search of a store.
	maxBlock = 40
)

// Of follows the value of the read whose hook returns to pc.
func Of(sites *messages.SiteTable, pc, size uint32) Use {
	w := walker{code: code{sites}, function: sites.Function(pc), seen: map[path]bool{}}
	at, value, found := w.findLoad(pc, size)
	if !found {
		return unknown
	}
	w.load, w.loaded = at, value
	w.paths = []path{{pc: at}}
	for steps := 0; len(w.paths) > 0; steps++ {
		if steps == maxSteps {
			return unknown
		}
		last := len(w.paths) - 1
		next := w.paths[last]
		w.paths = w.paths[:last]
		w.step(next)
	}
	return w.use
}

// code is the kernel's machine code.
type code struct{ sites *messages.SiteTable }

// at returns an instruction with no Op where there is none.
func (c code) at(pc uint32) x86asm.Inst {
	offset := uint64(pc - c.sites.CodeStart)
	if offset >= uint64(len(c.sites.Code)) {
		return x86asm.Inst{}
	}
	inst, _ := x86asm.Decode(c.sites.Code[offset:], 64) // on failure it has no Op
	return inst
}

// target returns where a direct call or jump leads.
func target(pc uint32, inst x86asm.Inst) (uint32, bool) {
	distance, direct := inst.Args[0].(x86asm.Rel)
	return pc + uint32(inst.Len) + uint32(distance), direct
}

func (c code) callee(pc uint32, inst x86asm.Inst) string {
	if to, direct := target(pc, inst); direct {
		return c.sites.Function(to + 1)
	}
	return ""
}

var (
	hook      = regexp.MustCompile(`^_*(tsan_(?:[^m]|$)|sanitizer_|kcsan_|fsrace_)`)
	writeHook = regexp.MustCompile(`^__tsan_\w*write`)
)

// findLoad returns the first instruction after a hook that reads other memory
// than the stack frame, and which bits of the value it reads.
func (c code) findLoad(pc, size uint32) (at uint32, value taint, found bool) {
	at = pc
	for range maxToLoad {
		inst := c.at(at)
		if inst.Op == 0 || inst.Op == x86asm.CALL || inst.Op == x86asm.JMP || isBranch(inst.Op) {
			break
		}
		memory, has := memoryOperand(inst)
		if has && inst.Op != x86asm.LEA && inst.Op != x86asm.NOP && !inFrame(memory) && memory.Segment == 0 {
			if loaded := uint32(inst.MemBytes); size <= 8 && loaded <= size {
				shift := 8 * skipped(at+uint32(inst.Len), memory, size, loaded)
				return at, taint{live: ones(inst.MemBytes * 8), shift: shift}, true
			}
			break
		}
		at += uint32(inst.Len)
	}
	return 0, taint{}, false
}

// skipped returns how many bytes into the value a load starts. To test one bit the
// compiler loads one byte, and a value is aligned to its size, as its struct is.
func skipped(next uint32, load x86asm.Mem, size, loaded uint32) uint8 {
	offset := uint32(load.Disp)
	if load.Base == x86asm.RIP {
		offset += next
	}
	if loaded == size {
		return 0
	}
	return uint8(offset % size)
}

// firstStores returns the stores that the code at pc makes before it next branches or calls.
func (c code) firstStores(pc uint32) (stores []uint32) {
	for range maxBlock {
		inst := c.at(pc)
		next := pc + uint32(inst.Len)
		switch callee := c.callee(pc, inst); {
		case inst.Op == x86asm.JMP && callee != "":
			next, _ = target(pc, inst)
		case inst.Op == x86asm.CALL && writeHook.MatchString(callee):
			stores = append(stores, pc)
		case inst.Op == x86asm.CALL && hook.MatchString(callee):
		case inst.Op == x86asm.CALL, inst.Op == x86asm.JMP, ends(inst.Op), isBranch(inst.Op):
			return stores
		}
		pc = next
	}
	return stores
}

func memoryOperand(inst x86asm.Inst) (x86asm.Mem, bool) {
	for _, arg := range inst.Args {
		if memory, is := arg.(x86asm.Mem); is {
			return memory, true
		}
	}
	return x86asm.Mem{}, false
}

// The guest is built with frame pointers.
func inFrame(m x86asm.Mem) bool {
	return (m.Base == x86asm.RBP || m.Base == x86asm.RSP) && m.Index == 0
}

func isBranch(op x86asm.Op) bool { return op >= x86asm.JA && op <= x86asm.JS && op != x86asm.JMP }

func ends(op x86asm.Op) bool {
	return slices.Contains([]x86asm.Op{0, x86asm.RET, x86asm.UD2, x86asm.INT}, op)
}
