package splat

import (
	"fmt"
	"regexp"
	"strings"
	"testing"

	"github.com/fsrace/fsrace/messages"
)

var files = map[string]string{
	"demo_put": "fs/demo/inode.c", "demo_drop": "fs/demo/inode.c", "demo_sync": "fs/demo/sync.c",
	"demo_make": "fs/demo/inode.c", "iput": "fs/inode.c", "folio_wait_bit": "mm/filemap.c",
}

var samples = map[string]string{
	"KASAN report [demo_put demo_drop] [unlink]": `
BUG: KASAN: slab-use-after-free in demo_put+0x1c/0x90
Read of size 8 at addr ffff888000001000 by task a/10
Call Trace:
 kasan_report+0xc0/0xf0
 ? demo_sync+0x1/0x20
 demo_put.isra.0+0x1c/0x90
 __x64_sys_unlink+0x40/0x50
Allocated by task 9:
 demo_make+0x10/0x40
Freed by task 11:
 kfree+0x10/0x40
 demo_drop+0x10/0x40 fs/demo/inode.c:7
The buggy address belongs to the object at ffff888000001000`,

	"hung task [demo_sync demo_put] [fsync]": `
INFO: task thread 1:20 blocked for more than 120 seconds.
Call Trace:
 schedule+0x10/0x40
 folio_wait_bit+0x10/0x40
 demo_sync+0x10/0x40
 __x64_sys_fsync+0x10/0x40
INFO: task kworker/u8:1:7 blocked for more than 120 seconds.
 demo_put+0x10/0x40
Showing all locks held in the system:
 #0: ffff888000001000 (&lock){+.+.}-{3:3}, at: demo_make+0x10/0x40`,

	"lockdep report [demo_put demo_sync] []": `
WARNING: possible circular locking dependency detected
a/10 is trying to acquire lock:
ffff888000001000 (&a){+.+.}-{3:3}, at: demo_put+0x10/0x40
-> #1 (&b){+.+.}-{3:3}:
       __mutex_lock+0x10/0x40
       demo_sync+0x10/0x40
-> #0 (&a){+.+.}-{3:3}:
       demo_put+0x10/0x40
other info that might help us debug this:
 #0: ffff888000002000 (&b){+.+.}-{3:3}, at: demo_make+0x10/0x40`,

	"warning [demo_sync] [fsync]": `
WARNING: CPU: 1 PID: 10 at lib/refcount.c:28 refcount_warn_saturate+0x10/0x40
Kernel panic - not syncing: panic_on_warn set ...
irq event stamp: 7
hardirqs last  enabled at (7): [<ffffffff81000010>] demo_make+0x10/0x40
Call Trace:
 panic+0x10/0x40
 demo_sync+0x10/0x40
 __x64_sys_fsync+0x10/0x40`,

	"lockup [demo_put] []":   "watchdog: BUG: soft lockup - CPU#0 stuck for 26s! [a:10]\nRIP: 0010:demo_put+0x10/0x40",
	"warning [demo_make] []": "UBSAN: shift-out-of-bounds in fs/demo/inode.c:3:9\nCall Trace:\n demo_make+0x10/0x40",
	"BUG [demo_put] []":      "BUG: spinlock bad magic on CPU#1, a/10\nCall Trace:\n demo_put+0x10/0x40",
	"warning [demo_drop] []": "Subject: [syzbot] [demo?] WARNING: refcount bug in demo_drop",
	"warning [iput] []":      "WARNING: CPU: 1 PID: 10 at fs/inode.c:5 iput+0x10/0x40\nCall Trace:\n kthread+0x1/0x2",
	"warning [demo_put] []":  "WARNING: fs/demo/inode.c:5 at demo_put+0x10/0x40, CPU#1: a/10",
	"BUG [demo_drop] []":     "kernel BUG at fs/demo/inode.c:7!\nRIP: 0010:demo_drop+0x10/0x40",
	"oops [demo_sync] []":    "BUG: kernel NULL pointer dereference, address: 0000000000000008\nRIP: 0010:demo_sync+0x10/0x40",
	"hung task [iput] []":    "Subject: [syzbot] [demo?] INFO: task hung in iput (3)",
}

func TestEachSortIsReadInAnyWrapping(t *testing.T) {
	starts := regexp.MustCompile(`(?m)^`)
	for want, text := range samples {
		for _, form := range []string{
			text, starts.ReplaceAllString(text, "[   12.345678][  T10] "), starts.ReplaceAllString(text, "> > "),
			strings.ReplaceAll(text, " in ", "\nin "), "Subject: WARNING in demo_make\n" + text + "\n" + text,
		} {
			if strings.HasPrefix(text, "Subject") && strings.HasPrefix(form, "Subject: W") {
				continue
			}
			reports := Parse(strings.Split(form, "\n"))
			if len(reports) != 1 {
				t.Fatalf("there are %d reports in:\n%s", len(reports), form)
			}
			if got := fmt.Sprint(reports[0].Sort, " ", reports[0].In(files).Culprits, reports[0].Syscalls()); got != want {
				t.Errorf("got %s, and not %s, for:\n%s", got, want, form)
			}
		}
	}
}

func TestAFindingMatchesByKindAndFunctions(t *testing.T) {
	finding := func(kind, heading string, functions ...string) *messages.Finding {
		stack := &messages.Backtrace{Heading: heading}
		for _, function := range functions {
			stack.Frames = append(stack.Frames, &messages.Frame{Function: function})
		}
		return &messages.Finding{Kind: kind, Backtraces: []*messages.Backtrace{stack}}
	}
	freed := Sought{Report: Report{Sort: KASAN}, Culprits: []string{"use", "free"}}
	hung := Sought{Report: Report{Sort: HungTask}, Culprits: []string{"a", "b", "c"}}
	for i, c := range []struct{ got, want bool }{
		{freed.Matches(finding(messages.KindUseAfterFree, "", "use")), true},
		{freed.Matches(finding(messages.KindCrash, "", "helper", "use")), true},
		{freed.Matches(finding(messages.KindCrash, "Parked", "use")), false},
		{freed.Matches(finding(messages.KindUseAfterFree, "", "free")), false},
		{freed.Matches(finding(messages.KindDeadlock, "", "use")), false},
		{hung.Matches(finding(messages.KindDeadlock, "", "a", "c")), true},
		{hung.Matches(finding(messages.KindDeadlock, "", "a", "d")), false},
	} {
		if c.got != c.want {
			t.Errorf("case %d gives %v", i, c.got)
		}
	}
}
