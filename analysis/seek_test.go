package analysis_test

import (
	"testing"

	"github.com/fsrace/fsrace/analysis"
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
	run, calls := transcribe(t, lines), uint32(0)
	for i := range run {
		switch r := &run[i]; {
		case r.Kind == trace.Syscall:
			r.Size, calls = calls, calls+1
		case r.Kind == trace.Access && r.Writes():
			r.PC = writeSite
		case r.Kind == trace.Access:
			r.PC = readSite
		}
	}
	for writer, fixed := range map[string]bool{"close": true, "unlink": true, "rename": false} {
		quarry := &messages.Quarry{Sides: []*messages.QuarrySide{{Pc: writeSite, Writes: true, Call: writer}, {Pc: readSite, Call: "statfs"}}}
		guards := analysis.NewChecker("test", sitesFor(len(lines))).Seek(run, program, quarry).Guards
		if locked := len(guards) > 0 && guards[0].Kind == "locked"; locked != fixed {
			t.Errorf("a race of %s with statfs has the guards %v", writer, guards)
		}
	}
}
