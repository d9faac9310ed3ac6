package trace_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/messages/trace"
)

func TestASlowRunProgressesAndASpinDoesNot(t *testing.T) {
	over := func(words int) trace.Trace {
		records := make(trace.Trace, 1<<20)
		for i := range records {
			records[i] = trace.Record{Kind: trace.Access, Addr: trace.Addr(i / 100 % words * 8), Size: 8}
		}
		return records
	}
	spin, returning := over(500), over(500)
	returning[len(returning)/2].Kind = trace.Return
	if spin.Progresses() || !over(1<<20).Progresses() || !returning.Progresses() {
		t.Error("a spin is taken for progress, or progress for a spin")
	}
}

func TestALoopHasOneSiteWhereverItsTraceEnds(t *testing.T) {
	round := trace.Trace{
		{Kind: trace.Access, PC: 9, Depth: 2}, {Kind: trace.Call, PC: 7, Depth: 2}, {Kind: trace.Access, PC: 1, Depth: 3},
	}
	looping := slices.Repeat(round, 1<<17)
	for cut := range round {
		if seq, loops := looping[:len(looping)-cut].Loop(); !loops || looping[seq].PC != 7 {
			t.Errorf("less %d records, it gives %v and %v", cut, looping[seq], loops)
		}
	}
	if _, loops := round.Loop(); loops {
		t.Error("one round is taken for a loop")
	}
}
