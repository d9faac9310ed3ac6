package coverage_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/coverage"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestAnOrderIsAConflictWithTheParkedCall(t *testing.T) {
	const victim, intruder, park = 1, 2, 100
	access := func(context trace.ContextID, pc trace.PC, addr trace.Addr, flags trace.Flags) trace.Record {
		return trace.Record{Kind: trace.Access, Context: context, PC: pc, Addr: addr, Size: 4, Flags: flags}
	}
	got := coverage.Of(trace.Trace{
		access(victim, 1, 32, trace.Read), {Kind: trace.Syscall, Context: victim},
		access(victim, 2, 8, trace.Read), {Kind: trace.Park, Context: victim, PC: park},
		access(intruder, 10, 8, trace.Write),
		access(intruder, 11, 8, trace.Read),
		access(intruder, 12, 8, trace.Write|trace.Unchanged),
		access(intruder, 13, 12, trace.Write), // the other half of the word
		access(intruder, 14, 16, trace.Read),
		access(intruder, 15, 32, trace.Write), // of an earlier call
		access(victim, 3, 16, trace.Write),
		access(intruder, 16, 8, trace.Write),
	}).Orders
	if want := []uint64{coverage.Pair(park, 10), coverage.Pair(park, 14)}; !slices.Equal(got, want) {
		t.Errorf("the orders are %x, and should be %x", got, want)
	}
}
