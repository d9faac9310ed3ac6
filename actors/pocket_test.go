package actors

import (
	"testing"

	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func attemptAt(run, block uint64) *messages.RunFinished {
	return &messages.RunFinished{Request: &messages.RunRequested{RunId: run}, TraceBlocks: []uint64{block}}
}

func TestAPocketTellsAttemptsAtOneRunApart(t *testing.T) {
	var p pocket
	p.put(attemptAt(1, 10), make(trace.Trace, 3))
	p.put(attemptAt(1, 11), make(trace.Trace, 5))
	for block, want := range map[uint64]int{10: 3, 11: 5, 12: 0} {
		if got := len(p.find(attemptAt(1, block))); got != want {
			t.Errorf("the attempt in block %d has %d records, want %d", block, got, want)
		}
	}
}

func TestAFullPocketDropsItsOldest(t *testing.T) {
	for name, test := range map[string]struct{ runs, records int }{
		"of runs":    {pocketRuns + 1, 1},
		"of records": {5, pocketRecords / 4},
	} {
		var p pocket
		records := make(trace.Trace, test.records)
		for run := range uint64(test.runs) {
			p.put(attemptAt(run, run), records)
		}
		for run := range uint64(test.runs) {
			if kept := p.find(attemptAt(run, run)) != nil; kept != (run > 0) {
				t.Errorf("full %s: run %d is kept: %t", name, run, kept)
			}
		}
	}
}
