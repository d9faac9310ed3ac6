package coverage_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
)

func TestAForcedOrderCountsWhereItsContextWasParked(t *testing.T) {
	// Two functions of five bytes each call the hook, which follows them.
	sites := &messages.SiteTable{
		Names:    []string{"", "a.c", "parked", "intruder", "__sanitizer_cov_trace_pc"},
		LineFile: []uint32{1}, LineNumber: []uint32{1}, LineText: []string{""},
		FrameFunction: []uint32{0, 2, 3, 4}, FrameLine: make([]uint32, 4), FrameCaller: make([]uint32, 4),
		RangeStart: []uint32{100, 105, 110}, RangeFrame: []uint32{1, 2, 3},
		CodeStart: 100, Code: []byte{0xe8, 5, 0, 0, 0, 0xe8, 0, 0, 0, 0},
	}
	var set coverage.Set
	set.Add(&messages.Coverage{
		Orders: []uint64{coverage.Pair(101, 106), coverage.Pair(101, 107), coverage.Pair(1, 106)},
	})
	want := []coverage.Tally{
		{File: "a.c", Function: "parked", Blocks: 1, Orders: 2}, {File: "a.c", Function: "intruder", Blocks: 1},
	}
	if got := set.Blocks(sites); !slices.Equal(got, want) || set.Orders() != 3 {
		t.Errorf("of %d orders, got %+v", set.Orders(), got)
	}
}
