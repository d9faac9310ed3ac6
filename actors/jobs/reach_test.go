package jobs

import (
	"encoding/binary"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
)

// twoFunctions is a kernel in which "ran" is on line 10 and "idle" on line 20. Each is one basic block.
func twoFunctions() (*messages.SiteTable, *coverage.Set) {
	const ran, idle, hook, end, callSize = 0x100, 0x110, 0x120, 0x130, 5
	code := make([]byte, end-ran)
	for _, function := range []uint32{ran, idle} {
		code[function-ran] = 0xe8
		binary.LittleEndian.PutUint32(code[function-ran+1:], hook-function-callSize)
	}
	covered := &coverage.Set{}
	covered.Add(&messages.Coverage{Branches: []uint64{ran + callSize}})
	return &messages.SiteTable{
		Names:    []string{"", "a.c", "ran", "idle", "__sanitizer_cov_trace_pc"},
		LineFile: []uint32{0, 1, 1, 1}, LineNumber: []uint32{0, 10, 20, 30}, LineText: make([]string, 4),
		FrameFunction: []uint32{0, 2, 3, 4}, FrameLine: []uint32{0, 1, 2, 3}, FrameCaller: make([]uint32, 4),
		RangeStart: []uint32{ran, idle, hook, end}, RangeFrame: []uint32{1, 2, 3, 0},
		CodeStart: ran, Code: code,
	}, covered
}

func TestAPatchWhoseCodeNeverRanIsNotPassed(t *testing.T) {
	sites, covered := twoFunctions()
	const noCode, idle = 15, "changed, and never entered: idle"
	for _, c := range []struct {
		line           uint32
		changed, notes []string
		want           string
		missedAll      bool
	}{
		{10, []string{"ran"}, nil, "reached 1 of 1 hunk with code", false},
		{20, []string{"idle"}, []string{"never reached: a.c:20", idle}, "reached 0 of 1 hunk with code", true},
		{noCode, []string{"idle", "ran"}, []string{idle}, "reached 1 of 2 changed functions", false},
		{noCode, []string{"idle"}, []string{idle}, "reached 0 of 1 changed function", true},
		{noCode, nil, nil, "reached 0 of 0 hunks with code", false},
	} {
		r := reachOf(covered, sites, []messages.Hunk{{File: "a.c", First: c.line, Last: c.line}}, c.changed)
		if r.String() != c.want || r.missedAll() != c.missedAll || !slices.Equal(r.notes(), c.notes) {
			t.Errorf("line %d of %v gives %q, %v and %q", c.line, c.changed, r, r.missedAll(), r.notes())
		}
	}
}
