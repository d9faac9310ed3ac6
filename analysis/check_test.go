package analysis_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/analysis/sitestat"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// A crashing kernel can write anything into a trace that is still valid.
func TestNoValidTraceBreaksAnOracle(t *testing.T) {
	races := 0
	for seed := range uint64(300) {
		random := rand.New(rand.NewPCG(seed, 0))
		run := trace.Trace{
			{Kind: trace.Begin, Context: 1}, {Kind: trace.Begin, Context: 2, Addr: 8},
			{Kind: trace.Begin, Context: 3, Addr: 16, Flags: 1},
		}
		for len(run) < 300 {
			r := trace.Record{
				Kind:    max(trace.Access, trace.Kind(max(0, random.IntN(30)-8))),
				Context: trace.ContextID(1 + random.IntN(3)), PC: trace.PC(random.IntN(12)),
				Addr: trace.Addr(random.IntN(6) * 4), Size: 1 + random.Uint32N(16),
				Flags: trace.Flags(random.Uint32()), Depth: uint8(random.IntN(4)),
			}
			if r.Kind != trace.Begin {
				run = append(run, r)
			}
		}
		if err := run.Validate(); err != nil {
			t.Fatalf("seed %d: %v", seed, err)
		}
		indexed := index.NewKernel("test", fixture.Lines(8)).Index(nil, run)
		races += len(analysis.Check(indexed, oracle.Everything))
		if len(sitestat.Count(indexed)) == 0 {
			t.Fatalf("seed %d: no access is counted", seed)
		}
	}
	if races == 0 {
		t.Error("no trace had a race to describe")
	}
}

// A trace that the decoder lets through goes to every reader of traces.
func FuzzTrace(f *testing.F) {
	run := fixture.Transcribe(f, "t1 write x", "t2 read x")
	f.Add(run.Bytes(), true)
	f.Add(trace.Encode(run)[0], false)
	f.Fuzz(func(t *testing.T, data []byte, raw bool) {
		run := make(trace.Trace, len(data)/24)
		copy(run.Bytes(), data)
		blocks := [][]byte{data}
		if raw {
			blocks = trace.Encode(run)
		}
		decoded, err := trace.Decode(blocks, len(run))
		if raw && (err != nil || !slices.Equal(decoded, run)) || err != nil && !errors.Is(err, trace.ErrCorrupt) {
			t.Fatalf("it does not come back, or fails in an unknown way: %v", err)
		}
		// Large ranges are valid, and would make each try slow.
		isLarge := func(r trace.Record) bool { return r.Size > 1<<16 && r.Size < 1<<24 }
		if err != nil || decoded.Validate() != nil || slices.ContainsFunc(decoded, isLarge) {
			return
		}
		indexed := index.NewKernel("test", fixture.Lines(8)).Index(nil, decoded)
		analysis.Check(indexed, oracle.Everything)
		sitestat.Touches(indexed)
		race.Reversals(indexed, rand.New(rand.NewPCG(0, 0)), func(_, _ trace.PC) bool { return false })
	})
}

func TestAHoldMovesToTheSameAccessInAnotherBuild(t *testing.T) {
	base := fixture.Build("put: a = b;", "put: c = d;")
	head := fixture.Build("put: added();", "put: a = b;", "put: c = d;")
	run := trace.Trace{{Kind: trace.Begin, Context: 1}}
	for _, pc := range []trace.PC{0x105, 0x10c, 0x115, 0x11c} {
		run = append(run, trace.Record{Kind: trace.Access, Context: 1, PC: pc, Addr: 8, Size: 4})
	}
	for pc, want := range map[uint32]uint32{0x105: 0, 0x115: 0x105, 0x11d: 0x10c, 0x124: 0x115} {
		places := analysis.PlacesOf(head, &messages.Schedule{Holds: []*messages.Hold{{Pc: pc}}})
		quarry := &messages.Quarry{Kind: messages.KindCrash, Places: places}
		if got := analysis.Seek(index.NewKernel("test", base).Index(nil, run), quarry).Pcs[pc]; got != want {
			t.Errorf("%#x stands for %#x, and not %#x", got, pc, want)
		}
	}
}

func TestACorruptRunSaysNothingOfAFinding(t *testing.T) {
	sites := fixture.Build("put: a = b;")
	run := index.NewKernel("test", sites).Index(&messages.RunFinished{Outcome: messages.Outcome_OUTCOME_CORRUPT}, nil)
	if got := analysis.Seek(run, analysis.Describe(fixture.Crash("hang"), sites)); len(got.Reached) > 0 {
		t.Errorf("got %v", got)
	}
}
