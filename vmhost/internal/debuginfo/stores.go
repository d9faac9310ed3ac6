package debuginfo

import (
	"encoding/binary"
	"regexp"
	"slices"
	"strings"

	"golang.org/x/arch/x86/x86asm"

	"github.com/fsrace/fsrace/messages"
)

const (
	callOpcode, callLength = 0xe8, 5
	// A store comes within a few instructions of its hook.
	maxToStore = 10
	// The branches that computed its value lie within this many ranges of it.
	maxRanges = 100
)

var (
	assignedMember  = regexp.MustCompile(`(\w+->)(\w+) ?(?:[-+|&^]?=(?:[^=]|$)|\+\+|--)`)
	mentionedMember = regexp.MustCompile(`(->|\.)(\w+)`)
	// A line that begins as a call may be a macro that stores.
	mayStore = regexp.MustCompile(`[^=!<>]=(?:[^=]|$)|<<=|>>=|\+\+|--|^\w+\(`)
)

// A slot is the bytes of a member within its struct.
type slot struct{ offset, size uint32 }

// A storeFinder knows where the code stores, and which members the source assigns.
type storeFinder struct {
	*messages.SiteTable
	slots  map[string][]slot // by the member's name
	hooked map[uint32]bool   // the frames that call a write's hook
}

// placeStores gives a store its source line back. Where two branches end in the same store, gcc
// makes one of them that has no line, and DWARF then files it under whatever code came before.
// Its line is the nearest of its function that assigns the member at those bytes and stores nothing.
func placeStores(t *messages.SiteTable) {
	f := storeFinder{t, slotsOf(t.Structs), map[uint32]bool{}}
	calls := f.writeHookCalls()
	for _, call := range calls {
		f.hooked[t.RangeFrame[f.rangeAt(call)]] = true
	}
	for _, call := range calls {
		at := f.rangeAt(call)
		stored, found := f.storeAfter(call + callLength)
		if !found || f.mentions(t.RangeFrame[at], stored) {
			continue
		}
		if frame := f.assignerNear(at, stored); frame != 0 {
			f.reassign(at, call, frame)
		}
	}
}

func slotsOf(structs []*messages.Struct) map[string][]slot {
	slots := map[string][]slot{}
	var add func(s *messages.Struct, offset uint32)
	add = func(s *messages.Struct, offset uint32) {
		for _, m := range s.Members {
			if m.Name == "" {
				add(structs[m.Type], offset+m.Offset)
			} else {
				slots[m.Name] = append(slots[m.Name], slot{offset + m.Offset, m.Size})
			}
		}
	}
	for _, s := range structs {
		add(s, 0)
	}
	return slots
}

func (f storeFinder) writeHookCalls() (calls []uint32) {
	hooks := map[uint32]bool{}
	for i, name := range f.SymbolName {
		if strings.HasPrefix(name, "__tsan_write") {
			hooks[f.SymbolStart[i]] = true
		}
	}
	for i := 0; i+callLength <= len(f.Code); i++ {
		pc := f.CodeStart + uint32(i)
		target := pc + callLength + binary.LittleEndian.Uint32(f.Code[i+1:])
		if f.Code[i] == callOpcode && hooks[target] && f.rangeAt(pc) >= 0 {
			calls = append(calls, pc)
		}
	}
	return calls
}

func (f storeFinder) rangeAt(pc uint32) int {
	after, _ := slices.BinarySearch(f.RangeStart, pc+1)
	return after - 1
}

// storeAfter returns the bytes that the first store from pc on writes, outside the stack frame.
func (f storeFinder) storeAfter(pc uint32) (stored slot, found bool) {
	for range maxToStore {
		inst, err := x86asm.Decode(f.Code[pc-f.CodeStart:], 64)
		if _, jumps := inst.Args[0].(x86asm.Rel); err != nil || jumps {
			break
		}
		if to, is := inst.Args[0].(x86asm.Mem); is && to.Base != x86asm.RBP && to.Base != x86asm.RSP {
			// Any pointer's target is at offset 0, so that says nothing of a member.
			return slot{uint32(to.Disp), uint32(inst.MemBytes)}, inst.Op == x86asm.MOV && to.Disp != 0
		}
		pc += uint32(inst.Len)
	}
	return slot{}, false
}

func (f storeFinder) text(frame uint32) string { return f.LineText[f.FrameLine[frame]] }

// named returns what leads to the member at some bytes, such as "inode->", if a frame's line has it.
func (f storeFinder) named(pattern *regexp.Regexp, frame uint32, bytes slot) string {
	for _, match := range pattern.FindAllStringSubmatch(f.text(frame), -1) {
		if slices.Contains(f.slots[match[2]], bytes) {
			return match[1]
		}
	}
	return ""
}

// mentions reports whether a frame's line names the member at some bytes, or a line that it is inlined into.
func (f storeFinder) mentions(frame uint32, bytes slot) bool {
	return frame != 0 && (f.named(mentionedMember, frame, bytes) != "" || f.mentions(f.FrameCaller[frame], bytes))
}

// assignerNear searches the function of a range from there outwards. It returns 0 if it finds none.
func (f storeFinder) assignerNear(at int, bytes slot) uint32 {
	function := f.Function(f.RangeStart[at] + 1)
	for distance := 1; distance < maxRanges; distance++ {
		for _, i := range []int{at - distance, at + distance} {
			within := i >= 0 && i < len(f.RangeStart) && f.Function(f.RangeStart[i]+1) == function
			if within && f.owns(f.RangeFrame[i], bytes, f.RangeFrame[at]) {
				return f.RangeFrame[i]
			}
		}
	}
	return 0
}

// owns reports whether a frame has a better claim to a store than the one that DWARF gives it. Members of many
// structs lie at the same bytes, so a line that stores something keeps it unless both go through one pointer.
func (f storeFinder) owns(frame uint32, bytes slot, given uint32) bool {
	if f.hooked[frame] {
		return false
	}
	pointer := f.named(assignedMember, frame, bytes)
	samePointer := f.FrameCaller[frame] == f.FrameCaller[given] && strings.HasPrefix(f.text(given), pointer)
	return pointer != "" && (samePointer || !mayStore.MatchString(f.text(given)))
}

// reassign gives a call, which lies in the range at some index, a range of its own.
func (f storeFinder) reassign(at int, call, frame uint32) {
	if end := call + callLength; at+1 == len(f.RangeStart) || f.RangeStart[at+1] > end {
		f.RangeStart = slices.Insert(f.RangeStart, at+1, end)
		f.RangeFrame = slices.Insert(f.RangeFrame, at+1, f.RangeFrame[at])
	}
	if f.RangeStart[at] == call {
		f.RangeFrame[at] = frame
		return
	}
	f.RangeStart = slices.Insert(f.RangeStart, at+1, call)
	f.RangeFrame = slices.Insert(f.RangeFrame, at+1, frame)
}
