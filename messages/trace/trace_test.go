package trace_test

import (
	"errors"
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/messages/trace"
)

func noise(records int) trace.Trace {
	t := make(trace.Trace, records)
	_, _ = rand.NewChaCha8([32]byte{}).Read(t.Bytes())
	return t
}

func TestTracesSurviveEncoding(t *testing.T) {
	for _, records := range []int{0, 1, 1 << 15, 1<<15 + 1, 100_000} {
		want := noise(records)
		blocks := trace.Encode(want)
		if got, err := trace.Decode(blocks, records); err != nil || !slices.Equal(got, want) {
			t.Errorf("%d records came back as %d (%v)", records, len(got), err)
		}
		if slices.ContainsFunc(blocks, func(block []byte) bool { return len(block) > 1<<20 }) {
			t.Errorf("a block of noise is too large for NATS")
		}
	}
}

func TestDamagedBlocksAreCorrupt(t *testing.T) {
	const records = 40_000
	blocks := trace.Encode(noise(records))
	for name, decode := range map[string]func() (trace.Trace, error){
		"a missing block":  func() (trace.Trace, error) { return trace.Decode(blocks[:1], records) },
		"a block too many": func() (trace.Trace, error) { return trace.Decode(slices.Concat(blocks, blocks), records) },
		"a cut block": func() (trace.Trace, error) {
			return trace.Decode([][]byte{blocks[0][:100], blocks[1]}, records)
		},
		"an absurd length": func() (trace.Trace, error) { return trace.Decode(blocks, 1<<40) },
	} {
		if _, err := decode(); !errors.Is(err, trace.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestValidate(t *testing.T) {
	begin := trace.Record{Kind: trace.Begin, Context: 1}
	read := trace.Record{Kind: trace.Access, Context: 1, Addr: 8, Size: 8}
	if err := (trace.Trace{begin, read}).Validate(); err != nil {
		t.Fatal(err)
	}
	for name, bad := range map[string]trace.Record{
		"an unfilled slot":       {},
		"an unknown kind":        {Kind: 200, Context: 1},
		"a context out of range": {Kind: trace.Begin, Context: 1 << 30},
		"a context not begun":    {Kind: trace.Edge, Context: 2},
		"a second beginning":     begin,
		"an empty access":        {Kind: trace.Access, Context: 1},
		"a huge allocation":      {Kind: trace.Alloc, Context: 1, Size: 1 << 31},
		"a range that wraps":     {Kind: trace.Access, Context: 1, Addr: ^trace.Addr(3), Size: 8},
	} {
		if err := (trace.Trace{begin, read, bad}).Validate(); !errors.Is(err, trace.ErrCorrupt) {
			t.Errorf("%s: got %v", name, err)
		}
	}
}

func TestWordsCoverExactlyTheRange(t *testing.T) {
	for start := trace.Addr(16); start < 32; start++ {
		for size := uint32(1); size < 24; size++ {
			var covered []trace.Addr
			for word, mask := range (trace.Record{Addr: start, Size: size}).Words() {
				for i := range trace.Addr(8) {
					if mask&(1<<i) != 0 {
						covered = append(covered, word+i)
					}
				}
			}
			if len(covered) != int(size) || covered[0] != start || covered[size-1] != start+trace.Addr(size)-1 {
				t.Fatalf("%d bytes at %d cover %v", size, start, covered)
			}
		}
	}
}
