package actortest

import (
	"strings"

	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// Program parses one.
func Program(text string) *messages.Program {
	return Must(Must(corpus.Import("test", strings.NewReader(text))).One("test"))
}

// ThreeCalls returns a program of two threads.
func ThreeCalls() *messages.Program {
	return Program("1: mkdir(\"d\", 0755)\n2: stat(\"d\")\n2: sync()")
}

func stackIn(function string) []*messages.Frame {
	return []*messages.Frame{{Function: function, File: "fs/ext4/a.c", Line: 7, Text: function + "();"}}
}

// Race returns one that is a group of its own, between the site pc and the next.
func Race(id string, pc uint32, confirmed bool) *messages.Race {
	side := func(pc uint32, flags trace.Flags, function string) *messages.Side {
		return &messages.Side{Pc: pc, Flags: uint32(flags), Context: &messages.Context{}, Stack: stackIn(function)}
	}
	return &messages.Race{
		Id: id, Finding: id, Fs: "ext4", Confirmed: confirmed, Field: "inode.i_size", Functions: []string{"get", "set"},
		First: side(pc, trace.Write, "set"), Second: side(pc+1, trace.Read, "get"),
		Program: ThreeCalls(), Schedule: &messages.Schedule{},
	}
}

// Crash returns one that came in a run with some holds.
func Crash(id string, holds ...*messages.Hold) *messages.Finding {
	crash := &messages.Crash{
		Id: id, Fs: "ext4", Title: "BUG in trip", Console: "kernel BUG at fs/ext4/a.c:7!",
		Sites: stackIn("trip"), Backtraces: []*messages.Backtrace{{Frames: stackIn("trip")}},
		Request: &messages.RunRequested{Program: ThreeCalls(), Schedule: &messages.Schedule{Holds: holds}},
	}
	return crash.AsFinding()
}

// Leak returns a finding that has happened, and is of a kind that has neither an oracle nor a message of its own.
func Leak(id string) *messages.Finding {
	return &messages.Finding{
		Id: id, Group: id, Kind: "leak", Fs: "ext4", Title: "leak in forget", Confirmed: true,
		Functions: []string{"forget"}, Sites: stackIn("forget"), Program: ThreeCalls(), Schedule: &messages.Schedule{},
	}
}

// The sites of Sites.
const (
	SetPC trace.PC = 0x1010
	GetPC trace.PC = 0x2010
)

// Sites is the table of a kernel that has two functions, set and get.
func Sites() *messages.SiteTable {
	return &messages.SiteTable{
		Names:    []string{"", "fs/ext4/a.c", "set", "get"},
		LineFile: []uint32{0, 1, 1}, LineNumber: []uint32{0, 10, 20}, LineText: []string{"", "x = 1;", "return x;"},
		FrameFunction: []uint32{0, 2, 3}, FrameLine: []uint32{0, 1, 2}, FrameCaller: []uint32{0, 0, 0},
		RangeStart: []uint32{0x1000, 0x2000, 0x3000}, RangeFrame: []uint32{1, 2, 0},
		Structs: []*messages.Struct{{}},
	}
}

// RacyTrace has two tasks, of which one writes in set what the other reads in get, and nothing orders them.
func RacyTrace() trace.Trace {
	const word = 0xffff888100000040
	return trace.Trace{
		{Kind: trace.Begin, Context: 1, Flags: trace.Flags(trace.Task)},
		{Kind: trace.Begin, Context: 2, Flags: trace.Flags(trace.Task), CPU: 1},
		{Kind: trace.Edge, Context: 1, PC: SetPC - 8},
		{Kind: trace.Access, Context: 1, PC: SetPC, Addr: word, Size: 4, Flags: trace.Write},
		{Kind: trace.Edge, Context: 2, PC: GetPC - 8, CPU: 1},
		{Kind: trace.Access, Context: 2, PC: GetPC, Addr: word, Size: 4, Flags: trace.Read, CPU: 1},
	}
}

// Finished returns a complete run of ThreeCalls that explores. Its trace is not on the bus.
func Finished(run uint64, t trace.Trace) *messages.RunFinished {
	request := &messages.RunRequested{
		RunId: run, Goal: messages.Goal_GOAL_EXPLORE, Program: ThreeCalls(), Schedule: &messages.Schedule{},
	}
	return &messages.RunFinished{Request: request, Outcome: messages.Outcome_OUTCOME_COMPLETE, Records: uint32(len(t))}
}
