package trace

import (
	"slices"
	"testing"
)

func TestAWindowRecallsWhatIsInForceAndNoMore(t *testing.T) {
	const task, other, interrupt = 700, 701, 702
	var past Past
	past.Add(Trace{
		{Kind: Begin, Context: task, Flags: Flags(Task), Addr: 0x70},
		{Kind: Begin, Context: other, Flags: Flags(Task), Addr: 0x71},
		{Kind: Alloc, Context: task, Addr: 0x1000, Size: 64},
		{Kind: Alloc, Context: task, Addr: 0x1040, Size: 64},
		{Kind: Alloc, Context: task, Addr: 0x9000, Size: 64}, // which the window does not touch
		{Kind: Free, Context: other, Addr: 0x1040, Size: 64},
		{Kind: Call, Context: task, PC: 1},
		{Kind: Call, Context: task, PC: 2, Depth: 1},
		{Kind: Call, Context: task, PC: 3, Depth: 1},
		{Kind: Lock, Context: task, Addr: 0xa0},
		{Kind: Lock, Context: task, Addr: 0xb0},
		{Kind: Lock, Context: task, Addr: 0xc0, Flags: BitLock, Size: 2},
		{Kind: Unlock, Context: task, Addr: 0xa0},
		{Kind: Downgrade, Context: task, Addr: 0xb0},
		{Kind: Begin, Context: interrupt, Flags: Flags(Interrupt)},
		{Kind: Unlock, Context: interrupt, Addr: 0xc0, Flags: BitLock, Size: 2},
	})
	got, recalled := past.Resume(Trace{
		{Kind: Access, Context: task, Addr: 0x1008, Size: 8, Depth: 2},
		{Kind: Before, Context: task, Size: past.Records},
	})
	want := Trace{
		{Kind: Begin, Context: 1, Flags: Flags(Task)},
		{Kind: Begin, Context: 2, Flags: Flags(Task), Addr: 0x70},
		{Kind: Call, Context: 2, PC: 1},
		{Kind: Call, Context: 2, PC: 3, Depth: 1},
		{Kind: Lock, Context: 2, Addr: 0xb0, Flags: Shared},
		{Kind: Alloc, Context: 1, Addr: 0x1000, Size: 64},
		{Kind: Access, Context: 2, Addr: 0x1008, Size: 8, Depth: 2},
		{Kind: Before, Context: 2, Size: 6},
	}
	if !slices.Equal(got, want) || recalled != 6 || got.Validate() != nil {
		t.Errorf("recalled %d:\n%+v", recalled, got)
	}
}

func TestThePastDoesNotGrowWithTime(t *testing.T) {
	var past Past
	for id := ContextID(1); id < 3000; id += 3 {
		past.Add(Trace{
			{Kind: Begin, Context: id, Flags: Flags(Interrupt)},
			{Kind: Begin, Context: id + 1, Flags: Flags(Work)},
			{Kind: Alloc, Context: id + 1, Addr: 0x1000, Size: 8},
			{Kind: End, Context: id + 1},
			{Kind: Begin, Context: id + 2, Flags: Flags(Task), Addr: 0x70},
			{Kind: Release, Context: id + 2, Flags: Flags(Task), Addr: 0x70},
		})
	}
	if len(past.contexts) > 2 || len(past.objects) > 1 {
		t.Errorf("it keeps %d contexts and %d objects", len(past.contexts), len(past.objects))
	}
}

func TestASlotThatWasNeverFilledCanBeMended(t *testing.T) {
	access := Record{Kind: Access, Context: 1, Addr: 0x1000, Size: 8}
	records := Trace{{Kind: Begin, Context: 1}, {}, {Addr: 0x2000}, access}
	records.FillSlots()
	if err := records.Validate(); err != nil || records[3] != access || records.Count(Access) != 1 {
		t.Errorf("got %+v: %v", records, err)
	}
	blank := append(Trace{records[0]}, make(Trace, 100)...)
	blank.FillSlots()
	if blank.Validate() == nil {
		t.Error("a blank trace passes")
	}
}
