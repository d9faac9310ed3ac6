package guesttest_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/actors/runner"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/messages"
)

func (b bench) crash(t *testing.T, program string, schedule *messages.Schedule) *messages.Finding {
	run := must(b.session().Run(t.Context(), &messages.RunRequested{Program: parse(program), Schedule: schedule}))
	if !run.Outcome.IsKernelFailure() {
		t.Fatalf("the run is %s", run.Outcome.Word())
	}
	return harmOf(run)[0]
}

func TestAPlantedCrashHasOneTitleAndItsOwnLine(t *testing.T) {
	b := newBench(t, "planted")
	for request, want := range map[string]struct{ title, line string }{
		"crash": {`^WARNING: at kernel/kcsan/planted.c:\d+ run_side$`, "WARN_ON("},
		"oops":  {`^BUG: kernel NULL pointer dereference in run_side$`, "through NULL"},
	} {
		// Each thread has a processor of its own.
		first := b.crash(t, `1: getxattr(".", "`+request+`")`, nil)
		second := b.crash(t, `2: getxattr(".", "`+request+`")`, nil)
		if !regexp.MustCompile(want.title).MatchString(first.Title) || second.Title != first.Title {
			t.Errorf("%s has the titles %q and %q", request, first.Title, second.Title)
		}
		if len(first.Sites) == 0 || !strings.Contains(first.Sites[0].Text, want.line) {
			t.Errorf("%s is shown at %v", request, first.Sites)
		}
	}
}

func TestAPlantedDeadlockIsTitledByItsCycle(t *testing.T) {
	const cycle = "2: getxattr(\".\", \"left\")\n3: getxattr(\".\", \"right\")\n"
	b := newBench(t, "planted")
	for seed, program := range []string{cycle, cycle + `1: getxattr(".", "behind")`} {
		title := b.crash(t, program, delays(uint64(seed))).Title
		if title != "deadlock in cross_left / cross_right" {
			t.Errorf("the title is %q for:\n%s", title, program)
		}
	}
}

func TestAPlantedComplaintIsACrashOfItsCaller(t *testing.T) {
	b := newBench(t, "planted")
	for request, want := range map[string]string{
		"sleep": `^BUG: sleeping function called from invalid context in run_side$`,
		"list":  `^WARNING: at lib/list_debug.c:\d+ \w+ in add_twice`,
	} {
		program := parse(`1: getxattr(".", "` + request + `")`)
		harm := harmOf(must(b.session().Run(t.Context(), &messages.RunRequested{Program: program})))
		if len(harm) != 1 || !regexp.MustCompile(want).MatchString(harm[0].Title) {
			t.Errorf("%s gives %v", request, harm)
		}
	}
}

// The option abort is the one way to have a sound ext4 report an error.
func TestAnErrorOfExt4CountsOnlyIfNoCallAskedForIt(t *testing.T) {
	b := newBench(t, "ext4")
	request := &messages.RunRequested{Program: parse(`1: remount(0, "abort")`)}
	finished, records, err := runner.Run(t.Context(), b.VM, request)
	if err != nil {
		t.Fatal(err)
	}
	if found := crash.Of(runner.Index(b.kernel, finished, records)); found != nil {
		t.Errorf("got %q", found.Title)
	}
	finished.Console = strings.ReplaceAll(finished.Console, "Abort forced by user", "a bad extent")
	title := crash.Of(runner.Index(b.kernel, finished, records)).GetTitle()
	if !regexp.MustCompile(`^ext4 error at fs/ext4/super.c:\d+ in \w*remount$`).MatchString(title) {
		t.Errorf("got %q for:\n%s", title, finished.Console)
	}
}
