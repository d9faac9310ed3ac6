package analysis_test

import (
	"fmt"
	"mime/quotedprintable"
	"os"
	"regexp"
	"slices"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

// printed is as stock KCSAN printed it, in Linux 6.12.122.
func printed(t testing.TB) string {
	text, err := os.ReadFile("testdata/kcsan.txt")
	if err != nil {
		t.Fatal(err)
	}
	return string(text)
}

func summary(reports []analysis.KCSANReport) (text string) {
	for _, r := range reports {
		text += fmt.Sprint(r.Title(), " ", r.Release, " ", r.Syscalls())
		for _, side := range r.Sides {
			text += fmt.Sprint("; ", side, ", ", side.Size, " ", side.Marked, " ", len(side.Stack))
		}
	}
	return text
}

func TestAReportIsReadHoweverItHasTravelled(t *testing.T) {
	const want = "__ext4_handle_dirty_metadata / jbd2_journal_commit_transaction 6.12.122 [fallocate]; " +
		"the read in __ext4_handle_dirty_metadata, 8 false 14; the write in jbd2_journal_commit_transaction, 8 false 5"
	report := printed(t)
	prefixed := func(prefix, text string) string { return regexp.MustCompile(`(?m)^`).ReplaceAllString(text, prefix) }
	wrapped := func(text string) string { return regexp.MustCompile(`(?m)^(.{30,44}) `).ReplaceAllString(text, "$1\n") }
	var encoded strings.Builder
	w := quotedprintable.NewWriter(&encoded)
	if _, err := fmt.Fprint(w, prefixed("[   12.345678] ", report)); err != nil || w.Close() != nil {
		t.Fatal(err)
	}
	for name, text := range map[string]string{
		"as printed":       report,
		"dmesg":            prefixed("[   12.345678][ T171] ", report),
		"dmesg -T":         prefixed("[Fri Dec 25 18:56:29 2026] ", report),
		"dmesg -r":         prefixed("<3>[   12.345678] ", report),
		"syslog":           prefixed("Dec 25 18:56:29 box kernel: [   12.345678] ", report),
		"/dev/kmsg":        prefixed("3,812,12345678,-;", report),
		"a reply":          "Subject: Re: [syzbot] KCSAN: data-race in __ext4_handle_dirty_metadata /\n jbd2_journal_commit_transaction (2)\n\n" + prefixed("> > ", wrapped(report)),
		"with a remark":    strings.Replace(prefixed("> ", report), "> write to", "\nThis read is of j_flags, see fs/jbd2.\n\n> write to", 1),
		"CRLF":             "\ufeff" + strings.ReplaceAll(wrapped(prefixed("[   12.345678] ", report)), "\n", "\r\n"),
		"quoted-printable": encoded.String(),
		"twice":            report + "other news\n" + report,
		"in a module":      regexp.MustCompile(`(?m)^ \w*ext4.*`).ReplaceAllString(report, "$0 [ext4]"),
		"of a clone":       strings.ReplaceAll(report, "dirty_metadata", "dirty_metadata.isra.0"),
	} {
		reports, err := analysis.ReadKCSAN(name, strings.NewReader(text))
		if got := summary(reports); err != nil || got != want {
			t.Errorf("%s: %s (%v)", name, got, err)
		}
	}
}

const symbolised = `BUG: KCSAN: data-race in grow / peek

read-write (marked) to 0xffff888100000050 of 4 bytes by interrupt on cpu 1:
 bump fs/a.h:7 [inline]
 grow+0x4d/0x60 fs/a.c:20

read (reordered) to 0xffff888100000050 of 4 bytes by task 42 on cpu 0:
 peek+0x51/0x90 fs/a.c:30

Reported by Kernel Concurrency Sanitizer on:
CPU: 0 PID: 42 Comm: syz-executor Tainted: G        W          6.9.0-rc2-syzkaller #0
`

func TestAReportMatchesByWhatItSays(t *testing.T) {
	side := func(flags trace.Flags, frames ...*messages.Frame) *messages.Side {
		return &messages.Side{Flags: uint32(flags), Size: 4, Stack: frames}
	}
	at := func(function, file string, line uint32, inlined bool) *messages.Frame {
		return &messages.Frame{Function: function, File: file, Line: line, Inlined: inlined}
	}
	const update = trace.Read | trace.Write | trace.Marked
	writer := side(update, at("bump", "fs/a.h", 7, true), at("grow", "fs/a.c", 20, false))
	reports := analysis.ParseKCSAN(printed(t) + symbolised)
	if len(reports) != 2 || reports[1].Sides[0].Reordered || !reports[1].Sides[1].Reordered {
		t.Fatal(summary(reports))
	}
	for name, c := range map[string]struct {
		writer, reader *messages.Side
		release        string
		want           bool
	}{
		"the same":                    {writer, side(trace.Read, at("peek", "fs/a.c", 30, false)), "6.9.0-rc2", true},
		"another line":                {writer, side(trace.Read, at("peek", "fs/a.c", 31, false)), "6.9.0-rc2", false},
		"another line and release":    {writer, side(trace.Read, at("peek", "fs/a.c", 31, false)), "6.12.1", true},
		"inlined only here":           {writer, side(trace.Read, at("peek", "fs/a.c", 30, true), at("outer", "fs/a.c", 40, false)), "6.12.1", true},
		"inlined only there":          {side(update, at("bump", "fs/a.h", 7, false), at("grow", "fs/a.c", 20, false)), side(trace.Read, at("peek", "fs/a.c", 30, false)), "6.12.1", true},
		"in a function that it calls": {writer, side(trace.Read, at("callee", "fs/b.c", 1, false), at("peek", "fs/a.c", 30, false)), "6.12.1", false},
		"a write for the read":        {writer, side(trace.Write, at("peek", "fs/a.c", 30, false)), "6.12.1", false},
		"marked":                      {writer, side(trace.Read|trace.Marked, at("peek", "fs/a.c", 30, false)), "6.12.1", false},
	} {
		if got := analysis.NewReported(reports[1], nil, c.release).Matches(&messages.Race{First: c.reader, Second: c.writer}); got != c.want {
			t.Errorf("%s: %v", name, got)
		}
	}
}

func FuzzKCSANReport(f *testing.F) {
	f.Add(printed(f))
	f.Add(symbolised)
	f.Add("KCSAN: data-race in f+0x1/0x2\nrace at unknown origin, with read to 0x1 of 4 bytes by task 1 on cpu 0:\n f+0x1/0x2")
	f.Fuzz(func(t *testing.T, text string) {
		for _, r := range analysis.ParseKCSAN(text) {
			sides := slices.DeleteFunc([]string{r.Sides[0].Function(), r.Sides[1].Function()}, func(name string) bool { return name == "" })
			if slices.Sort(sides); len(sides) == 0 || !slices.Equal(sides, r.Functions) {
				t.Fatalf("the sides of %q are in %q", r.Functions, sides)
			}
		}
	})
}
