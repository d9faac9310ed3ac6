package report_test

import (
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/messages"
)

func TestACrashsReportLeadsWithWhatAMaintainerDecidesBy(t *testing.T) {
	sites := fixture.Build("put: WARN_ON(a);", "drop: put();")
	found := crash.Of(index.NewKernel("test", sites).Index(fixture.Warning(sites, 1, 2), nil))
	found.Program = fixture.Program(t, `1: mkdir("a", 0755)`, `2: unlink("b")`)
	smallest := proto.CloneOf(found)
	smallest.Program = fixture.Program(t, `1: unlink("b")`)
	found.Evidence = []*messages.Evidence{{Kind: "also-asleep", Text: "a thread that minimising drops"}}
	r := reportOn(found)
	r.Minimised = &messages.Minimised{Finding: smallest, CallsBefore: 2, Runs: 8, Hits: 8}
	text := written(t, r)
	start := "WARNING: at fs/demo.c:1 put\ncrash " + found.Id + "\n\n" +
		"At fault:\n  fs/demo.c:1, in put\n    WARN_ON(a);\n\nMinimised:\n  1: unlink(\"b\")\n"
	if !strings.HasPrefix(text, start) || strings.Contains(text, "RAX") || strings.Count(text, "drop") != 1 ||
		strings.Contains(text, "also-asleep") {
		t.Errorf("got:\n%s", text)
	}
	fixture.Contains(t, text, "One thread is enough.", "The kernel said:\n  demo: bad count",
		"Stack:\n  put fs/demo.c:1\n  drop fs/demo.c:2\n", "Program:", "mkdir", "Replay:   fsrace replay")
}

func TestAReportSaysOfThreadsOnlyWhatWasTried(t *testing.T) {
	found := fixture.Crash("hang")
	found.Program = fixture.Program(t, `1: mkdir("a", 0755)`, `2: unlink("b")`)
	delayed := fixture.Crash("hang")
	delayed.Schedule = &messages.Schedule{MeanGap: 32}
	for _, c := range []struct {
		minimised *messages.Minimised
		want      string
	}{
		{nil, "It is not minimised yet"},
		{&messages.Minimised{Finding: found, Runs: 8}, "It is not minimised yet"},
		{&messages.Minimised{Finding: found, CallsBefore: 2}, "It took 2 threads."},
		{&messages.Minimised{Finding: delayed, CallsBefore: 2}, "One thread is enough, with the right timing"},
	} {
		r := reportOn(found)
		r.Minimised = c.minimised
		fixture.Contains(t, written(t, r), c.want)
	}
	// That it was found with delays does not show that it needs them.
	fixture.Contains(t, written(t, reportOn(delayed)), "One thread is enough. It is not minimised yet")
}

func TestACrashWithNoStackQuotesItsConsole(t *testing.T) {
	found := fixture.Crash("crash with no message")
	found.Sites = []*messages.Frame{{Function: "unknown"}}
	found.Backtraces = nil
	found.Console = "last\x1b words"
	text := written(t, reportOn(found))
	fixture.Contains(t, text, "Console:\n  last? words\n")
	if strings.Contains(text, "At fault") {
		t.Errorf("a site with no line is shown:\n%s", text)
	}
}
