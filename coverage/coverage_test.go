package coverage_test

import (
	"math/rand/v2"
	"slices"
	"testing"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

const a, b, c trace.Addr = 0x100, 0x200, 0x300

func access(context trace.ContextID, pc trace.PC, flags trace.Flags, addr trace.Addr, size uint32) trace.Record {
	return trace.Record{Kind: trace.Access, Context: context, PC: pc, Flags: flags, Addr: addr, Size: size}
}

// The example of the KRACE paper: thread 1 runs A=1; B=A+1, and thread 2 runs A=0; C=A*2.
func TestSixInterleavings(t *testing.T) {
	instructions := map[rune]trace.Trace{
		'1': {{Kind: trace.Edge, Context: 1, PC: 1}, access(1, 1, trace.Write, a, 4)},
		'2': {access(1, 2, trace.Read, a, 4), access(1, 2, trace.Write, b, 4)},
		'3': {{Kind: trace.Edge, Context: 2, PC: 3}, access(2, 3, trace.Write, a, 4)},
		'4': {access(2, 4, trace.Read, a, 4), access(2, 4, trace.Write, c, 4)},
	}
	for order, want := range map[string][]uint64{
		"1234": nil, "3412": nil,
		"1324": {coverage.Pair(3, 2)}, "1342": {coverage.Pair(3, 2)},
		"3124": {coverage.Pair(1, 4)}, "3142": {coverage.Pair(1, 4)},
	} {
		var run trace.Trace
		for _, i := range order {
			run = append(run, instructions[i]...)
		}
		got := coverage.Of(run)
		if !slices.Equal(got.Aliases, want) {
			t.Errorf("order %s has the alias pairs %x, and should have %x", order, got.Aliases, want)
		}
		if branches := []uint64{coverage.Pair(0, 1), coverage.Pair(0, 3)}; !slices.Equal(got.Branches, branches) {
			t.Errorf("order %s has the branches %x, and every order should have %x", order, got.Branches, branches)
		}
	}
}

func TestAliasPairsAreByByteAndByObject(t *testing.T) {
	got := coverage.Of(trace.Trace{
		access(1, 1, trace.Write, a, 2), access(1, 2, trace.Write, a+2, 2),
		access(2, 3, trace.Read, a, 4), access(2, 4, trace.Read, a+4, 4),
		{Kind: trace.Alloc, Context: 2, Addr: a, Size: 64}, access(2, 5, trace.Read, a, 4),
	})
	if want := []uint64{coverage.Pair(1, 3), coverage.Pair(2, 3)}; !slices.Equal(got.Aliases, want) {
		t.Errorf("got %x, want %x", got.Aliases, want)
	}
}

func TestMergingIgnoresOrderAndRepeats(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 0))
	var runs []*messages.Coverage
	distinct := map[uint64]bool{}
	for range 50 {
		element := random.Uint64N(40)
		distinct[element] = true
		runs = append(runs, &messages.Coverage{Branches: []uint64{element}, Aliases: []uint64{7}})
	}
	for range 10 {
		random.Shuffle(len(runs), func(i, j int) { runs[i], runs[j] = runs[j], runs[i] })
		var set coverage.Set
		fresh := 0
		for _, run := range slices.Concat(runs, runs) {
			fresh += len(set.Lacks(run).Branches)
			set.Add(run)
		}
		if branches, aliases := set.Len(); branches != len(distinct) || fresh != branches || aliases != 1 {
			t.Fatalf("%d branches, %d of them fresh, and %d aliases, from %d and 1",
				branches, fresh, aliases, len(distinct))
		}
	}
}
