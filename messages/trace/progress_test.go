package trace_test

import (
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
