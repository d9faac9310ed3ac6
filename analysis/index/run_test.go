package index_test

import (
	"encoding/binary"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func functions(stack []*messages.Frame) (names []string) {
	for _, frame := range stack {
		names = append(names, frame.Function)
	}
	return names
}

func TestAStackHasTheCallsThatAreOpenInItsOwnContext(t *testing.T) {
	sites := fixture.Build("outer: a;", "middle: b;", "inner: c;", "untraced: d;")
	run := fixture.Run(t, sites,
		"a call @1", "a call @2 ^1", "b call @4", "a write x @3 ^2", "a write x @2 ^1",
		fmt.Sprintf("a call @1 #%d", fixture.At(2)), "a write x @3 ^1")
	for seq, want := range map[int]string{5: "inner middle outer", 6: "middle outer", 8: "inner middle outer"} {
		if got := strings.Join(functions(run.Stack(seq)), " "); got != want {
			t.Errorf("record %d has the stack %q, want %q", seq, got, want)
		}
	}
	if between := run.Stack(8)[1]; between.Line != 0 {
		t.Errorf("a function that recorded no call has the line %d", between.Line)
	}
}

func TestAContextIsDescribedAsItWasThen(t *testing.T) {
	name := func(text string) trace.Record {
		word := binary.LittleEndian.Uint64(append([]byte(text), make([]byte, 8)...))
		return trace.Record{Kind: trace.Name, Context: 1, Addr: trace.Addr(word)}
	}
	access := trace.Record{Kind: trace.Access, Context: 1, Addr: 8, Size: 4}
	run := index.NewKernel("test", fixture.Build("flush: a;")).Index(nil, trace.Trace{
		{Kind: trace.Begin, Context: 1, Flags: trace.Flags(trace.Task), Size: 42},
		name("a long n"), name("ame"), {Kind: trace.Syscall, Context: 1, Size: 3}, access,
		{Kind: trace.Return, Context: 1}, name("sh"), name(""), access,
		{Kind: trace.Begin, Context: 2, Flags: trace.Flags(trace.Work), PC: 0x100},
	})
	for seq, want := range map[int]*messages.Context{
		4: {Id: 1, Kind: "task", Name: "a long name", Pid: 42, Call: new(uint32(3))},
		8: {Id: 1, Kind: "task", Name: "sh", Pid: 42},
		9: {Id: 2, Kind: "work", Name: "flush"},
	} {
		if got := run.Context(seq); !proto.Equal(got, want) {
			t.Errorf("record %d is of %v, want %v", seq, got, want)
		}
	}
}

func TestASideHasItsLocksInTheOrderTaken(t *testing.T) {
	run := fixture.Plain(t, "a lock m", "a lock n shared", "a lock x bit1", "a unlock m", "b lock m", "a write x")
	var got []string
	for _, lock := range run.Side(7).Locks {
		got = append(got, lock.Label()+" at "+lock.TakenAt.Function)
	}
	if !slices.Equal(got, []string{"a lock (shared) at line 2", "bit 1 of a word at line 3"}) {
		t.Errorf("got %q", got)
	}
}

func TestVisitsAreCountedBySite(t *testing.T) {
	run := fixture.Run(t, fixture.Build("f: a;", "f: b;"), "a read x @1", "a read x @2", "a read y @1", "a read x @1")
	if got := run.VisitsTo([]int{4}).Before(4, run.Trace[4].PC); got != 2 {
		t.Errorf("got %d", got)
	}
}

func TestWhatIsDerivedIsKeptForItsOwnKernelOrRun(t *testing.T) {
	var kernels, runs int
	perKernel := index.PerKernel(func(*index.Kernel) int {
		kernels++
		return kernels
	})
	perRun := index.PerRun(func(*index.Run) *int {
		runs++
		return nil
	})
	other := index.PerKernel(func(*index.Kernel) int { return -1 })
	for want := 1; want <= 2; want++ {
		kernel := index.NewKernel("test", fixture.Lines(1))
		for range 3 {
			run := kernel.Index(nil, nil)
			first, second := perRun(run), perRun(run)
			if first != second || perKernel(run.Kernel) != want || other(kernel) != -1 {
				t.Errorf("kernel %d has another's values", want)
			}
		}
	}
	if kernels != 2 || runs != 6 {
		t.Errorf("derived for %d kernels and %d runs", kernels, runs)
	}
}
