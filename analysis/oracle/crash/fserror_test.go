package crash_test

import (
	"strings"
	"testing"

	"github.com/fsrace/fsrace/analysis"
	"github.com/fsrace/fsrace/analysis/index"
	"github.com/fsrace/fsrace/analysis/internal/fixture"
	"github.com/fsrace/fsrace/analysis/oracle/crash"
	"github.com/fsrace/fsrace/messages"
	"github.com/fsrace/fsrace/messages/trace"
)

const ext4Error = "EXT4-fs error (device fsrace): get:12: inode #13: comm thread 1: bad extent\n"

// reporting returns a complete run of a program, in which the function get calls a reporter. Its calls come in their
// order, where "!" stands for that report and "unmount" for the executor's own.
func reporting(reporter, console, order string) *index.Run {
	sites := fixture.Build("get: report();", reporter+": printk();")
	request := &messages.RunRequested{Program: &messages.Program{}}
	records := trace.Trace{{Kind: trace.Begin, Flags: trace.Flags(trace.Task), Context: 1}}
	for name := range strings.FieldsSeq(order) {
		r := trace.Record{Kind: trace.Syscall, Context: 1, Size: uint32(len(request.Program.Calls))}
		switch name {
		case "!":
			r.Kind, r.PC, r.Size = trace.Call, trace.PC(fixture.At(1)), fixture.At(2)
		case "unmount":
			r.Size = trace.Unmount
		default:
			request.Program.Calls = append(request.Program.Calls, &messages.Call{Name: name})
		}
		records = append(records, r)
	}
	finished := &messages.RunFinished{
		Outcome: messages.Outcome_OUTCOME_COMPLETE, Console: console, Request: request, SoundImage: true,
	}
	return index.NewKernel("demo", sites).Index(finished, records)
}

func TestAFileSystemsErrorIsTitledByItsLine(t *testing.T) {
	for _, c := range []struct{ reporter, console, want string }{
		{"__ext4_error_inode", ext4Error + "Aborting journal on device fsrace-8.\n", "ext4 error"},
		{"jbd2_journal_abort", "Aborting journal on device fsrace-8.\n" + ext4Error, "jbd2 aborts the journal"},
		{"__btrfs_abort_transaction", "BTRFS: error (device a state A) in get:9: errno=-5 IO failure", "btrfs error"},
		{"generic_err", "BTRFS critical (device a): corrupt leaf: root=5 block=1 slot=2, bad", "btrfs corruption"},
		{"xfs_error_report", "XFS (a): Internal error x at line 9 of file fs/demo.c.  Caller", "XFS internal error"},
		{"xfs_verifier_error", "XFS (a): Metadata corruption detected at get+0x1/0x9, b block 0x8", "XFS corruption"},
		{"xfs_do_force_shutdown", "XFS (a): Log I/O Error (0x2).  Shutting down filesystem.", "XFS shuts down"},
		{"f2fs_handle_error", "F2FS-fs (a): inconsistent node block, nid:5", "f2fs corruption"},
		{"f2fs_stop_checkpoint", "F2FS-fs (a): Stopped filesystem due to reason: 4\n", "f2fs stops"},
	} {
		run := reporting(c.reporter, c.console, "sync !")
		found := crash.Of(run)
		if found.GetTitle() != c.want+" at fs/demo.c:1 in get" {
			t.Fatalf("got %q for %s", found.GetTitle(), c.console)
		}
		message, _, _ := strings.Cut(c.console, "\n")
		fixture.Contains(t, reportOf(t, found), message)
		if got := analysis.Seek(run, analysis.Describe(found, run.Sites)); got.Finding == nil || got.Failure != "" {
			t.Errorf("seeking %q gives %v", found.Title, got)
		}
	}
}

func TestAnErrorThatWasAskedForIsNoFinding(t *testing.T) {
	for order, want := range map[string]bool{
		"write ! shutdown": true, "shutdown write !": false, "write": false,
		"power_cut write ! unmount": true, "power_cut unmount !": false, "write unmount !": true,
	} {
		if got := crash.Of(reporting("__ext4_error", ext4Error, order)) != nil; got != want {
			t.Errorf("%s: got %v", order, got)
		}
	}
	for _, before := range []string{
		"EXT4-fs error (device a): ext4_remount:6: comm thread 1: Abort forced by user",
		"EXT4-fs error (device a) in get:6: error 28",
		"EXT4-fs error (device a) in get:6: Out of memory",
		"EXT4-fs (a): shut down requested (2)",
	} {
		if found := crash.Of(reporting("__ext4_error", before+"\n"+ext4Error, "write !")); found != nil {
			t.Errorf("got %q after %s", found.Title, before)
		}
	}
	if crash.Of(reporting("__ext4_error", "EXT4-fs (a): can't change data mode on remount", "remount !")) != nil {
		t.Error("a refused option is a finding")
	}
	own := reporting("__ext4_error", ext4Error, "write !")
	own.SoundImage = false
	if crash.Of(own) != nil {
		t.Error("an error on a user's image is a finding")
	}
}

func TestAComplaintIsTitledByTheCallerAtFault(t *testing.T) {
	const sleeps = "BUG: sleeping function called from invalid context"
	locking := stack("dump_stack_lvl", "schedule", "__mutex_lock", "demo_get", "demo_open")
	for console, want := range map[string]string{
		sleeps + " at kernel/locking/mutex.c:585" + locking:               sleeps + " in demo_get",
		"BUG: Bad page state in process thread 1  pfn:01234" + locking:    "BUG: Bad page state in demo_get",
		sleeps + " at a.c:1" + stack("schedule", "emit_hold", "demo_get"): "",
		"BUG: workqueue lockup - pool cpus=1" + locking:                   "",
	} {
		if got := crashOf(messages.Outcome_OUTCOME_COMPLETE, console).GetTitle(); got != want {
			t.Errorf("got %q for:\n%s", got, console)
		}
	}
	console := "BUG: scheduling while atomic: a/9/0x00000002" + locking +
		"Kernel panic - not syncing: scheduling while atomic: panic_on_warn set ..." + stack("panic", "schedule")
	got := crashOf(messages.Outcome_OUTCOME_CRASHED, console).Title
	if got != "BUG: scheduling while atomic in demo_get" {
		t.Errorf("got %q", got)
	}
}
