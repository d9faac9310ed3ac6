package debuginfo

import (
	"encoding/binary"
	"math"
	"regexp"

	"golang.org/x/arch/x86/x86asm"

	"github.com/fsrace/fsrace/messages"
)

// recorder matches the scope's hooks that only record, and that return nothing.
var recorder = regexp.MustCompile(`^(__tsan_(unaligned_|volatile_)*(read|write|func_|atomic_signal_fence)\w*|` +
	`__sanitizer_cov_trace_pc|__kcsan_(check_access|mb|wmb|rmb|release))$`)

// HookCalls returns where each call of such a hook lies in the guest's memory. It decodes each function
// from its start, since other bytes may look like a call, and leaves out what follows anything that it cannot decode.
func HookCalls(t *messages.SiteTable) (addresses []uint32) {
	isHook := map[uint32]bool{}
	for i, name := range t.SymbolName {
		if recorder.MatchString(name) {
			isHook[t.SymbolStart[i]] = true
		}
	}
	for i := 1; i < len(t.SymbolStart); i++ {
		pc := t.SymbolStart[i-1]
		for code := t.Code[pc-t.CodeStart : t.SymbolStart[i]-t.CodeStart]; len(code) >= callLength; {
			length := callLength
			if code[0] != callOpcode {
				instruction, err := x86asm.Decode(code, 64)
				if err != nil || instruction.Op == 0 {
					break
				}
				length = instruction.Len
			} else if isHook[pc+callLength+binary.LittleEndian.Uint32(code[1:])] {
				addresses = append(addresses, pc-uint32(kernelImage&math.MaxUint32))
			}
			pc, code = pc+uint32(length), code[length:]
		}
	}
	return addresses
}
