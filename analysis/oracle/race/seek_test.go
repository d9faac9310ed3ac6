package race_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestAFixIsSeenThoughOtherCallsMeetMoreClosely(t *testing.T) {
	const writeSite, readSite = 1, 2
	program := &messages.Program{Calls: []*messages.Call{{Name: "close"}, {Name: "unlink"}, {Name: "statfs"}}}
	var lines []string
	for _, access := range []struct{ thread, verb string }{{"a", "write"}, {"a", "write"}, {"b", "read"}} {
		for _, step := range []string{"syscall", "lock m", access.verb + " x", "unlock m", "return"} {
			lines = append(lines, access.thread+" "+step)
		}
	}
	run := fixture.Transcribe(t, lines...)
	calls := uint32(0)
	for i := range run {
		switch r := &run[i]; {
		case r.Kind == trace.Syscall:
			r.Size = calls
			calls++
		case r.Kind == trace.Access && r.Writes():
			r.PC = writeSite
		case r.Kind == trace.Access:
			r.PC = readSite
		}
	}
	for writer, fixed := range map[string]bool{"close": true, "unlink": true, "rename": false} {
		quarry := &messages.Quarry{Sides: []*messages.QuarrySide{
			{Pc: writeSite, Writes: true, Call: writer}, {Pc: readSite, Call: "statfs"},
		}}
		finished := &messages.RunFinished{Request: &messages.RunRequested{Program: program}}
		indexed := index.NewKernel("test", fixture.Lines(len(lines))).Index(finished, run)
		guards := race.Oracle{}.Seek(indexed, quarry).Guards
		if locked := len(guards) > 0 && guards[0].Kind == "locked"; locked != fixed {
			t.Errorf("a race of %s with statfs has the guards %v", writer, guards)
		}
	}
}
