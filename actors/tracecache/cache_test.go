package tracecache

import (
	"cmp"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/actors/internal/actortest"
	"github.com/fsrace/fsrace/actors/mailbox"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestAttemptsAtOneRunAreToldApart(t *testing.T) {
	var k cache
	k.put(entry{attempt{1, []uint64{10}}, make(trace.Trace, 3)})
	k.put(entry{attempt{1, []uint64{11}}, make(trace.Trace, 5)})
	for block, want := range map[uint64]int{10: 3, 11: 5, 12: 0} {
		if got := len(k.find(attempt{1, []uint64{block}})); got != want {
			t.Errorf("the attempt in block %d has %d records, want %d", block, got, want)
		}
	}
}

func TestAFullCacheDropsItsOldest(t *testing.T) {
	for name, test := range map[string]struct{ runs, records int }{
		"of runs":    {maxRuns + 1, 1},
		"of records": {5, maxRecords / 4},
	} {
		var k cache
		records := make(trace.Trace, test.records)
		for run := range uint64(test.runs) {
			k.put(entry{attempt{run: run}, records})
		}
		for run := range uint64(test.runs) {
			if kept := k.find(attempt{run: run}) != nil; kept != (run > 0) {
				t.Errorf("full %s: run %d is kept: %t", name, run, kept)
			}
		}
	}
}

func TestATraceThatWasPutNeedsNoBus(t *testing.T) {
	put := actortest.RacyTrace()
	run := actortest.Finished(1, put)
	var got trace.Trace
	err := mailbox.Run(t.Context(), func(string) {}, actortest.Func(func(c *mailbox.Context) (err error) {
		if c.Message == (mailbox.Started{}) {
			client := Spawn(c, nil)
			client.Put(c, run, put)
			got, err = client.Get(c, run)
		}
		return cmp.Or(err, mailbox.ErrDone)
	}))
	if err != nil || !slices.Equal(got, put) {
		t.Errorf("got %v: %v", got, err)
	}
}
