package kernel

import (
	"fmt"
	"regexp"
)

// This file is all that fsrace knows of kernels other than 6.12. It goes by what a tree
// says, and never by its version: distributions carry changes back.

// standIns take the place of the hook of the same purpose, in a tree that has no place for that.
var standIns = []hook{
	// Older kernels
	replace("choosing the objects to instrument", makefileLib, `(\$\(KCSAN_SANITIZE\))y(\), \\\n\s*\$\(CFLAGS_KCSAN\))`, inScope),
	before("dropping a folio lock", bitLocks, `return arch_clear_bit_unlock_is_negative_byte\(`, "fsrace_bit_unlock(nr, addr);"),
	onEntry("call_rcu", rcu, "call_rcu", "fsrace_release(FSRACE_RCU, head);"),
	onEntry("complete", completion, "complete complete_all", "fsrace_release(FSRACE_COMPLETION, x);"),
	before("atomic_read_acquire", atomics, `return arch_atomic\w*_read_acquire\(`, "kcsan_rmb();"),
	replace("atomic_dec_and_test", atomics, `return (arch_atomic\w*_(?:dec|sub)_and_test\(.*\));`, lastPut),
	before("slab allocation", slub, `slab_post_alloc_hook\(s, objcg, gfpflags, 1, &object,`, "fsrace_alloc(object, s->object_size, addr);").
		and(before("", slub, `slab_post_alloc_hook\(s, objcg, flags, size, p,`, "for (i = 0; i < size; i++) { "+slabAllocation+" }")),

	// Newer kernels
	replace("down_trylock", semaphore, `(if \(likely\(count >= 0\)\)\n\s*__sem_acquire\(sem\));`, "$1, fsrace_acquire(FSRACE_SEMAPHORE, sem);"),
}

// workarounds go wherever they have a place.
var workarounds = []hook{
	// Older kernels poll for a processor to start. Emulated on one thread, that one would never get its turn.
	replace("waiting for a processor", "arch/x86/kernel/smpboot.c", `\tschedule\(\);`, "$0 cpu_relax();"),
}

// features are the interfaces of which guest/runtime/compat.h has two forms.
var features = []struct{ macro, file, sign string }{
	{"DUMP_DETAIL", "include/linux/kmsg_dump.h", `struct kmsg_dump_detail \*`},
	{"QUEUE_FEATURES", "include/linux/blkdev.h", `\bBLK_FEAT_WRITE_CACHE\b`},
	{"QUEUE_LIMITS", "include/linux/blkdev.h", `#define blk_alloc_disk\(lim,`},
	{"HRTIMER_SETUP", "include/linux/hrtimer.h", `\bhrtimer_setup\(`},
	{"KTHREAD_RUN_WORKER", "include/linux/kthread.h", `\bkthread_run_worker\(`},
}

// featureHeader defines a macro for each feature that a tree has.
func featureHeader(read reader) (header []byte, err error) {
	header = []byte("/* What fsrace found in this tree. */\n")
	for _, f := range features {
		text, err := read(f.file)
		if err != nil {
			return nil, &MissingHookError{"this header, which is gone", f.file}
		}
		if regexp.MustCompile(f.sign).Match(text) {
			header = fmt.Appendf(header, "#define FSRACE_HAS_%s\n", f.macro)
		}
	}
	return header, nil
}
