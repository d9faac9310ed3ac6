package guesttest_test

import (
	"slices"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/corpus"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
	"github.com/fsrace/fsrace/vmhost"
)

func TestAWorkloadComesInWindowsThatRepeatAndConfirm(t *testing.T) {
	const script = `for t in a b; do ` +
		`(i=0; while [ $((i += 1)) -lt 120 ]; do echo $i >>shared; test -s shared; : >$t$i; done) & ` +
		`done; wait; echo done; exit 3`
	workload := vmhost.Workload{Command: []string{"sh", "-c", script}}
	b, program := benchOn(t, must(host.WithWorkload(t.Context(), fileSystem("ext4"), workload))), corpus.Workload()

	var windows []vmhost.Result
	var schedules []*messages.Schedule
	var output []byte
	schedule := delays(1)
	for len(windows) == 0 || windows[len(windows)-1].Window.Continues {
		result := must(b.Run(t.Context(), must(corpus.Flatten(program)), schedule))
		if err := result.Trace.Validate(); err != nil || result.Window.First != schedule.Window*trace.WindowRecords {
			t.Fatalf("window %d starts at %d (%v):\n%s", schedule.Window, result.Window.First, err, result.Console)
		}
		windows, schedules = append(windows, result), append(schedules, schedule)
		output = append(output, result.Window.Output...)
		schedule = schedule.NextWindow()
	}
	exited := slices.ContainsFunc(windows, func(w vmhost.Result) bool { return w.Trace.Results(1)[0] == 3<<8 })
	if len(windows) < 3 || !exited || string(output) != "done\n" {
		t.Fatalf("%d windows, the output %q, and the exit status 3 is %v", len(windows), output, exited)
	}
	if !slices.Equal(b.trace(t, program, schedules[1]), windows[1].Trace) {
		t.Error("a window differs when the workload is run up to it in one go")
	}
	// One shell may have a whole window to itself, and which one depends on the kernel's build.
	var predicted []*messages.Finding
	for _, schedule := range schedules[1:] {
		for _, r := range racesOf(b.run(t, program, schedule), func(r *messages.Race) bool { return r.Field != "" }) {
			if !r.Blocked {
				predicted = append(predicted, r.AsFinding())
			}
		}
		if len(predicted) > 0 {
			break
		}
	}
	if len(predicted) == 0 {
		t.Fatal("no window after the first predicts a race")
	}
	schedule, aimed := analysis.PlanTogether(predicted)
	schedule.Deadline = 0 // a workload's seqs count from the start of their window
	confirming := b.run(t, program, schedule)
	held := slices.IndexFunc(confirming.Trace, func(r trace.Record) bool { return r.Kind == trace.Hold })
	isHeld := func(f *messages.Finding) bool { return uint64(confirming.Trace[held].Addr) == f.Race.First.Address }
	if held < 0 || !slices.ContainsFunc(aimed, isHeld) {
		t.Error("the first hold is not at an access that was predicted to race")
	}
	if len(racesOf(confirming, (*messages.Race).GetConfirmed)) == 0 {
		t.Errorf("none of %d predictions collided", len(aimed))
	}
}

func TestAWorkloadDoesNotWaitForEntropy(t *testing.T) {
	workload := vmhost.Workload{Command: []string{"head", "-c", "8", "/dev/random"}}
	b := benchOn(t, must(host.WithWorkload(t.Context(), fileSystem("tmpfs"), workload)))
	if window := must(b.Run(t.Context(), must(corpus.Flatten(corpus.Workload())), nil)).Window; len(window.Output) != 8 {
		t.Errorf("its first window is %v", window)
	}
}

func TestAWorkloadGetsTheCommandsThatItLooksFor(t *testing.T) {
	workload := vmhost.Workload{Command: []string{"sh", "-c", `name=ta; echo ab | ${name}c; test -e /etc/hostname || echo none`}}
	program := must(corpus.Flatten(corpus.Workload()))
	fs := must(host.WithWorkload(t.Context(), fileSystem("tmpfs"), workload))
	result := must(benchOn(t, must(guest().Complete(t.Context(), fs, workload, program))).Run(t.Context(), program, nil))
	if got := string(result.Window.Output); got != "ab\nnone\n" {
		t.Errorf("it printed %q", got)
	}
}
