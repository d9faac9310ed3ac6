package actors_test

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
	const script = `for t in a b; do (i=0; while [ $((i += 1)) -lt 120 ]; do echo $i >>shared; test -s shared; : >$t$i; done) & done; wait; echo done; exit 3`
	host := vmhost.Host{Cache: cache, Progress: func(string) {}}
	fs := must(host.WithWorkload(t.Context(), must(vmhost.FindFileSystem("ext4")), vmhost.Workload{Command: []string{"sh", "-c", script}}))
	b, program := benchOf(t, must(guest().Machine(t.Context(), fs)), "ext4"), corpus.Workload()

	var windows []vmhost.Result
	var schedules []*messages.Schedule
	var output []byte
	for schedule := delays(1); len(windows) == 0 || windows[len(windows)-1].Window.Continues; schedule = schedule.NextWindow() {
		result := must(b.Run(t.Context(), must(corpus.Flatten(program)), schedule))
		if err := result.Trace.Validate(); err != nil || result.Window.First != schedule.Window*trace.WindowRecords {
			t.Fatalf("window %d starts at %d (%v):\n%s", schedule.Window, result.Window.First, err, result.Console)
		}
		windows, schedules, output = append(windows, result), append(schedules, schedule), append(output, result.Window.Output...)
	}
	exited := slices.ContainsFunc(windows, func(w vmhost.Result) bool { return w.Trace.Results(1)[0] == 3<<8 })
	if len(windows) < 3 || !exited || string(output) != "done\n" {
		t.Fatalf("%d windows, the output %q, and the exit status 3 is %v", len(windows), output, exited)
	}
	if !slices.Equal(b.trace(t, program, schedules[1]), windows[1].Trace) {
		t.Error("a window differs when the workload is run up to it in one go")
	}
	// One shell may have a whole window to itself, and which one depends on the kernel's build.
	var predicted []*messages.Race
	for _, schedule := range schedules[1:] {
		predicted = b.races(t, program, schedule, func(r *messages.Race) bool { return r.Field != "" })
		if predicted = slices.DeleteFunc(predicted, func(r *messages.Race) bool { return r.Blocked }); len(predicted) > 0 {
			break
		}
	}
	if len(predicted) == 0 {
		t.Fatal("no window after the first predicts a race")
	}
	schedule, aimed := analysis.Confirmation(predicted, 0)
	confirming := b.trace(t, program, schedule)
	held := slices.IndexFunc(confirming, func(r trace.Record) bool { return r.Kind == trace.Hold })
	if !slices.ContainsFunc(aimed, func(r *messages.Race) bool { return held >= 0 && uint64(confirming[held].Addr) == r.First.Address }) {
		t.Error("the first hold is not at an access that was predicted to race")
	}
	if len(b.Check(confirming, func(r *messages.Race) bool { return r.Confirmed })) == 0 {
		t.Errorf("none of %d predictions collided", len(aimed))
	}
}
