package kernel

import (
	"fmt"
	"regexp"
)

// features are the interfaces of which guest/runtime/compat.h has two forms.
var features = []struct{ macro, file, sign string }{
	{"DUMP_DETAIL", "include/linux/kmsg_dump.h", `struct kmsg_dump_detail \*`},
	{"QUEUE_FEATURES", "include/linux/blkdev.h", `\bBLK_FEAT_WRITE_CACHE\b`},
	{"QUEUE_LIMITS", "include/linux/blkdev.h", `#define blk_alloc_disk\(lim,`},
	{"CONSOLE_THREADS", "include/linux/console.h", `\bnbcon_cpu_emergency_enter\(`},
	{"HRTIMER_SETUP", "include/linux/hrtimer.h", `\bhrtimer_setup\(`},
	{"KTHREAD_RUN_WORKER", "include/linux/kthread.h", `\bkthread_run_worker\(`},
}

// featureHeader defines a macro for each feature that a tree has.
func featureHeader(read func(name string) []byte) []byte {
	header := []byte("/* What fsrace found in this tree. */\n")
	for _, f := range features {
		if regexp.MustCompile(f.sign).Match(read(f.file)) {
			header = fmt.Appendf(header, "#define FSRACE_HAS_%s\n", f.macro)
		}
	}
	return header
}
