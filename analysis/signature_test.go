package analysis_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
)

// demoKernel has one function, demo_put, in fs/demo.c. Each line has 16 bytes of code, from the address 0x100 on.
func demoKernel(lines ...string) *messages.SiteTable {
	t := &messages.SiteTable{
		Names:         []string{"", "demo_put", "fs/demo.c"},
		FrameFunction: []uint32{0}, FrameLine: []uint32{0}, FrameCaller: []uint32{0},
	}
	for i, text := range lines {
		n := uint32(i)
		t.LineFile, t.LineNumber = append(t.LineFile, 2), append(t.LineNumber, n+1)
		t.LineText, t.FrameLine = append(t.LineText, text), append(t.FrameLine, n)
		t.FrameFunction, t.FrameCaller = append(t.FrameFunction, 1), append(t.FrameCaller, 0)
		t.RangeStart, t.RangeFrame = append(t.RangeStart, 0x100+16*n), append(t.RangeFrame, n+1)
	}
	return t
}

func TestACrashIsKnownByItsCodeAndNotItsLineNumber(t *testing.T) {
	old := analysis.SignatureOf("WARNING: at fs/demo.c:1 demo_put", demoKernel("WARN_ON(a);"))
	for _, c := range []struct {
		title string
		lines []string
		same  bool
	}{
		{"WARNING: at fs/demo.c:2 demo_put", []string{"shift();", "WARN_ON(a); /* why */"}, true},
		{"WARNING: at ./fs/demo.c:1 demo_put", []string{"WARN_ON(renamed);"}, true},
		{"WARNING: at fs/demo.c:1 demo_put", []string{"WARN_ON(b);", "WARN_ON(a);"}, false},
		{"WARNING: at fs/demo.c:1 demo_get", []string{"WARN_ON(a);"}, false},
		{"kernel BUG at fs/demo.c:1! in demo_put", []string{"WARN_ON(a);"}, false},
	} {
		later := demoKernel(c.lines...)
		if old.Covers(analysis.SignatureOf(c.title, later), later) != c.same {
			t.Errorf("%s is not held against %+v rightly", old, c)
		}
	}
}

func TestAHoldMovesToTheSameAccessInTheBase(t *testing.T) {
	base, head := demoKernel("a = b;", "c = d;"), demoKernel("added();", "a = b;", "c = d;")
	accessed := []uint32{0x105, 0x10c, 0x115, 0x11c}
	for pc, want := range map[uint32]uint32{0x105: 0, 0x115: 0x105, 0x11d: 0x10c, 0x124: 0x115} {
		if got := analysis.NewChange(base, head).Counterpart(pc, head, base, accessed); got != want {
			t.Errorf("%#x stands for %#x, and not %#x", got, pc, want)
		}
	}
}
