package race_test

import (
	"os"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis/kcsan"
	"github.com/fsrace/fsrace/analysis/oracle/race"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

func TestAReportMatchesByWhatItSays(t *testing.T) {
	side := func(flags trace.Flags, frames ...*messages.Frame) *messages.Side {
		return &messages.Side{Flags: uint32(flags), Size: 4, Stack: frames}
	}
	at := func(function, file string, line uint32, inlined bool) *messages.Frame {
		return &messages.Frame{Function: function, File: file, Line: line, Inlined: inlined}
	}
	const update = trace.Read | trace.Write | trace.Marked
	writer := side(update, at("bump", "fs/a.h", 7, true), at("grow", "fs/a.c", 20, false))
	text, err := os.ReadFile("../../kcsan/testdata/symbolised.txt")
	if err != nil {
		t.Fatal(err)
	}
	report := kcsan.Parse(strings.Split(string(text), "\n"))[0]
	peek, moved := at("peek", "fs/a.c", 30, false), at("peek", "fs/a.c", 31, false)
	inlined := side(trace.Read, at("peek", "fs/a.c", 30, true), at("outer", "fs/a.c", 40, false))
	inCallee := side(trace.Read, at("callee", "fs/b.c", 1, false), peek)
	outOfLine := side(update, at("bump", "fs/a.h", 7, false), at("grow", "fs/a.c", 20, false))
	for name, c := range map[string]struct {
		writer, reader *messages.Side
		release        string
		want           bool
	}{
		"the same":                    {writer, side(trace.Read, peek), "6.9.0-rc2", true},
		"another line":                {writer, side(trace.Read, moved), "6.9.0-rc2", false},
		"another line and release":    {writer, side(trace.Read, moved), "6.12.1", true},
		"inlined only here":           {writer, inlined, "6.12.1", true},
		"inlined only there":          {outOfLine, side(trace.Read, peek), "6.12.1", true},
		"in a function that it calls": {writer, inCallee, "6.12.1", false},
		"a write for the read":        {writer, side(trace.Write, peek), "6.12.1", false},
		"marked":                      {writer, side(trace.Read|trace.Marked, peek), "6.12.1", false},
	} {
		got := race.NewReported(report, nil, c.release).Matches(&messages.Race{First: c.reader, Second: c.writer})
		if got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}
