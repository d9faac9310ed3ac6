package usage

import (
	"math/bits"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"
)

type path struct {
	pc uint32
	state
}

// A walker follows every path from a load, for as long as the value is anywhere.
// Copies, right shifts and masks are followed bit by bit. Anything else uses all the bits that it is given.
type walker struct {
	code
	function string
	load     uint32 // the instruction
	loaded   taint
	paths    []path
	seen     map[path]bool
	use      Use

	// Of the current step.
	path
	inst x86asm.Inst
}

func (w *walker) goTo(pc uint32) {
	if next := (path{pc, w.state}); w.state != (state{}) && !w.seen[next] {
		w.seen[next] = true
		w.paths = append(w.paths, next)
	}
}

// consume counts the bits of a value as used, and returns what is made of them.
func (w *walker) consume(t taint) taint {
	w.use.Bits |= t.live << t.shift
	return taint{derived: t.tainted()}
}

func (w *walker) escape(t taint) { w.use.Escapes = w.consume(t).tainted() || w.use.Escapes }

func (w *walker) step(p path) {
	w.path = p
	w.inst = w.at(p.pc)
	next := w.pc + uint32(w.inst.Len)
	to, direct := target(w.pc, w.inst)
	switch op := w.inst.Op; {
	case op == 0, op == x86asm.JMP && !direct:
		w.use = unknown
	case ends(op):
		w.escape(w.registers[rax])
	case op == x86asm.JMP && w.sites.Function(to+1) == w.function:
		w.goTo(to)
	case op == x86asm.JMP:
		w.call()
	case op == x86asm.CALL:
		w.call()
		w.goTo(next)
	case isBranch(op):
		if w.flags {
			w.use.Branches = true
			w.use.DecidesStore = w.use.DecidesStore || !slices.Equal(w.firstStores(to), w.firstStores(next))
		}
		w.goTo(to)
		w.goTo(next)
	default:
		w.compute()
		w.goTo(next)
	}
}

func (w *walker) call() {
	if !hook.MatchString(w.callee(w.pc, w.inst)) {
		w.escape(w.read(w.inst.Args[0]))
		for _, number := range arguments {
			w.escape(w.registers[number])
		}
	}
	for _, number := range clobbered {
		w.registers[number] = taint{}
	}
	w.flags = false
}

var arithmetic = []x86asm.Op{
	x86asm.ADD, x86asm.SUB, x86asm.AND, x86asm.OR, x86asm.XOR, x86asm.NEG, x86asm.INC, x86asm.DEC,
	x86asm.SHL, x86asm.SHR, x86asm.SAR, x86asm.ROL, x86asm.ROR, x86asm.BTS, x86asm.BTR, x86asm.BSWAP,
}

func (w *walker) compute() {
	op, to, from := w.inst.Op, w.inst.Args[0], w.inst.Args[1]
	constant, isConstant := from.(x86asm.Imm)
	masked, isMasked := w.masked()
	switch name := op.String(); {
	case op == x86asm.NOP, op == x86asm.NOT, op == x86asm.LEAVE:
	case op == x86asm.CDQE:
		w.registers[rax] = w.consume(w.registers[rax])
	case op == x86asm.MOV, op == x86asm.MOVZX:
		w.write(to, w.read(from))
	case op == x86asm.MOVSX, op == x86asm.MOVSXD:
		w.write(to, w.consume(w.read(from)))
	case op == x86asm.LEA:
		w.write(to, w.address(from.(x86asm.Mem)))
	case op == x86asm.POP, op == x86asm.XOR && to == from:
		w.write(to, taint{})
	case op == x86asm.SHR && isConstant:
		w.write(to, w.read(to).shiftRight(uint8(constant)))
		w.flags = w.read(to).tainted() && w.flagsAreRead()
	case op == x86asm.AND && isMasked:
		w.write(to, w.setFlags(w.consume(masked)))
	case op == x86asm.TEST && isMasked:
		w.setFlags(w.consume(masked))
	case op == x86asm.BT && isConstant:
		w.setFlags(w.consume(w.read(to).keep(1 << constant)))
	case op == x86asm.CMP && isConstant:
		w.setFlags(w.consume(w.read(to).keep(w.comparedBits(uint64(constant)))))
	case op == x86asm.TEST, op == x86asm.CMP, op == x86asm.BT:
		w.setFlags(w.operands())
	case strings.HasPrefix(name, "SET"):
		w.write(to, taint{derived: w.flags})
	case strings.HasPrefix(name, "CMOV"), op == x86asm.SBB, op == x86asm.ADC:
		w.write(to, taint{derived: w.operands().tainted() || w.flags})
	case slices.Contains(arithmetic, op), op == x86asm.IMUL && from != nil:
		w.write(to, w.setFlags(w.operands()))
	default:
		w.blur()
	}
}

// masked returns what an AND or a TEST with a constant leaves of its other operand.
// A constant of more than 32 bits is put in a register by the instruction before.
func (w *walker) masked() (taint, bool) {
	const movabsLength = 10
	if w.inst.Op != x86asm.AND && w.inst.Op != x86asm.TEST {
		return taint{}, false
	}
	before, args := w.at(w.pc-movabsLength), w.inst.Args
	if wide, is := before.Args[1].(x86asm.Imm); is && before.Op == x86asm.MOV && before.Len == movabsLength {
		if _, inRegister := before.Args[0].(x86asm.Reg); inRegister && args[0] == before.Args[0] {
			args[0], args[1] = args[1], wide
		} else if inRegister && args[1] == before.Args[0] {
			args[1] = wide
		}
	}
	mask, isConstant := args[1].(x86asm.Imm)
	return w.read(args[0]).keep(uint64(mask)), isConstant
}

// comparedBits returns the bits that decide a comparison with a constant. The compiler turns a test
// of a pointer without its low flags, p & ~3, into p > 3, where those play no part either.
func (w *walker) comparedBits(constant uint64) uint64 {
	at := w.pc + uint32(w.inst.Len)
	branch := w.at(at)
	to, _ := target(at, branch)
	if !isBranch(branch.Op) || readsFlags(w.at(to).Op) || readsFlags(w.at(at+uint32(branch.Len)).Op) {
		return ^uint64(0)
	}
	switch branch.Op {
	case x86asm.JA, x86asm.JBE:
		return ^ones(bits.TrailingZeros64(constant + 1))
	case x86asm.JAE, x86asm.JB:
		return ^ones(bits.TrailingZeros64(constant))
	default:
		return ^uint64(0)
	}
}

func readsFlags(op x86asm.Op) bool {
	name := op.String()
	carries := op == x86asm.SBB || op == x86asm.ADC
	return isBranch(op) || carries || strings.HasPrefix(name, "SET") || strings.HasPrefix(name, "CMOV")
}

// flagsAreRead counts a shifted value as used if a branch on its flags follows.
func (w *walker) flagsAreRead() bool {
	return isBranch(w.at(w.pc+uint32(w.inst.Len)).Op) && w.consume(w.read(w.inst.Args[0])).tainted()
}

// blur stands for any other instruction, which may use registers that it does not name.
func (w *walker) blur() {
	w.escape(w.setFlags(w.operands()))
	for _, number := range implicit {
		w.escape(w.registers[number])
		w.registers[number] = w.consume(w.registers[number])
	}
}

func (w *walker) setFlags(t taint) taint {
	w.flags = t.tainted()
	return t
}

func (w *walker) operands() (made taint) {
	for _, arg := range w.inst.Args {
		made.derived = w.consume(w.read(arg)).tainted() || made.derived
	}
	return made
}

func (w *walker) address(m x86asm.Mem) taint {
	base, index := w.consume(w.register(m.Base)), w.consume(w.register(m.Index))
	return taint{derived: base.tainted() || index.tainted()}
}

func (w *walker) read(arg x86asm.Arg) taint {
	switch arg := arg.(type) {
	case x86asm.Reg:
		return w.register(arg)
	case x86asm.Mem:
		w.escape(w.address(arg))
		if w.pc == w.load {
			return w.loaded
		}
		return w.spilled(arg, w.inst.MemBytes)
	default:
		return taint{}
	}
}

func (w *walker) write(arg x86asm.Arg, value taint) {
	switch arg := arg.(type) {
	case x86asm.Reg:
		w.writeRegister(arg, value)
	case x86asm.Mem:
		w.escape(w.address(arg))
		if !inFrame(arg) {
			w.use.Stored = w.consume(value).tainted() || w.use.Stored
			return
		}
		hadRoom := w.spill(arg, value.keep(ones(8*w.inst.MemBytes)))
		if !hadRoom {
			w.escape(value)
		}
	}
}

// A write of 8 or 16 bits leaves the rest of the register as it was.
func (w *walker) writeRegister(r x86asm.Reg, value taint) {
	number, low, width, general := register(r)
	if !general {
		w.escape(value)
		return
	}
	if rest := w.registers[number].keep(^(ones(width) << low)); width < 32 && (low > 0 || rest.live != 0) {
		value = taint{rest.live, rest.shift, w.consume(value).tainted()}
	}
	w.registers[number] = value
}
