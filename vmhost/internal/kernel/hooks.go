package kernel

import (
	"path"
	"slices"
)

// hooks is every edit that the build makes, as Linux 6.12 needs it; versions.go has the other forms.
// None is in the code under test. guest/runtime/hooks.h declares what they call.
var hooks = slices.Concat(scopeHooks, runtimeHooks, lockHooks, contextHooks, waitHooks, referenceHooks, memoryHooks)

// stockHooks leave KCSAN as it is. They give it the same scope, the disk and the executor.
var stockHooks = slices.Concat(scopeHooks, []hook{
	replace("the harness", "kernel/Makefile", `\z`, "obj-y += "+path.Base(stockDir)+"/\n"),
})

const (
	makefileLib = "scripts/Makefile.lib"
	inScope     = `${1}$$(fsrace-in-scope)${2} $$(fsrace-cflags)`
)

var scopeHooks = []hook{
	replace("choosing the objects to instrument", makefileLib,
		`(\$\(KCSAN_SANITIZE\))\$\(is-kernel-object\)(\), \\\n\s*\$\(CFLAGS_KCSAN\))`, inScope),
	replace("the scope of instrumentation", makefileLib, `\z`, "include $$(srctree)/$$(FSRACE_RUNTIME)/scope.mk\n"),
	replace("a module from outside the tree", "Kbuild", `\z`, "obj-y += $$(FSRACE_MODULE)\n"),
	before("the executor's requests", "kernel/sys.c", `error = security_task_prctl\(`,
		"{ bool fsrace_prctl(int, unsigned long, unsigned long, unsigned long); if (fsrace_prctl(option, arg2, arg3, arg4)) return 0; }"),
}

var runtimeHooks = []hook{
	replace("the checksum of a hooked header", "Kbuild", `\S*atomic-instrumented\.h`, ""),
	replace("the runtime's header", "include/linux/kcsan-checks.h", `\z`, `#include "../../`+runtimeDir+`/hooks.h"`+"\n"),
	replace("each task's state", "include/linux/kcsan.h", `struct kcsan_ctx \{`, "$0 struct fsrace_context fsrace;"),
}

const (
	lockdep  = "kernel/locking/lockdep.c"
	bitLocks = "include/asm-generic/bitops/instrumented-lock.h"
	seqlock  = "include/linux/seqlock.h"
	pagemap  = "include/linux/pagemap.h"
)

var lockHooks = []hook{
	onEntry("taking a lock", lockdep, "lock_acquire", "fsrace_lock(lock, read, ip);"),
	onEntry("dropping a lock", lockdep, "lock_release", "fsrace_unlock(lock, ip);"),
	onEntry("downgrading a lock", lockdep, "lock_downgrade", "fsrace_downgrade(lock, ip);"),

	// Who gets a lock next is chance, so dropping one is no release.
	replace("a bit lock's barrier", bitLocks, `kcsan_release\(\);`, ""),
	replace("taking a bit lock", bitLocks, `return (arch_test_and_set_bit_lock\(nr, addr\));`,
		"if ($1) return true; else { fsrace_bit_lock(nr, addr); return false; }"),
	before("dropping a bit lock", bitLocks, `arch_(?:__)?clear_bit_unlock\(nr, addr\);`, "fsrace_bit_unlock(nr, addr);"),
	before("dropping a folio lock", bitLocks, `return arch_xor_unlock_is_negative_byte\(`,
		"fsrace_bit_unlock(__builtin_ctzl(mask), addr);"),
	onEntry("dropping a bucket's lock by a store", "include/linux/rhashtable.h", "rht_assign_unlock", "fsrace_bit_unlock(0, (unsigned long *)bkt);"),
	// On x86 the two bit operations are one instruction, so only the hook differs.
	replace("waiting for a bit lock", "include/linux/wait_bit.h", `!test_and_set_bit\(`, "!test_and_set_bit_lock("),
	replace("waiting for a bit lock", "kernel/sched/wait_bit.c", `!test_and_set_bit\(`, "!test_and_set_bit_lock("),
	replace("waiting for a folio lock", pagemap, `\t(__folio_lock\(folio\));`,
		"\t$1, fsrace_bit_lock(PG_locked, folio_flags(folio, 0));"),
	replace("waiting for a folio lock", pagemap, `return (__folio_lock_killable\(folio\));`,
		"return $1 ?: (fsrace_bit_lock(PG_locked, folio_flags(folio, 0)), 0);"),

	// KCSAN's own annotations do not say which count they are about.
	replace("beginning a sequence read", seqlock, `kcsan_atomic_next\(KCSAN_SEQLOCK_REGION_MAX\)`, "fsrace_seq_begin(s)"),
	replace("checking a sequence read", seqlock, `kcsan_atomic_next\(0\)`, "fsrace_seq_check(s)"),
	replace("a sequence write", seqlock, `kcsan_nestable_atomic_(begin|end)\(\)`, "fsrace_seq_write_$1(s)"),
	replace("lockdep's sequence reads", seqlock, `seqcount_(?:acquire_read|release)\(&l->dep_map.*\);`, "(void)l;"),
}

const (
	sched     = "kernel/sched/core.c"
	workqueue = "kernel/workqueue.c"
	timer     = "kernel/time/timer.c"
	rcu       = "kernel/rcu/tree.c"
	srcu      = "kernel/rcu/srcutree.c"
	smp       = "kernel/smp.c"
	softirq   = "kernel/softirq.c"
	kthread   = "kernel/kthread.c"
)

var contextHooks = []hook{
	onEntry("new tasks", sched, "wake_up_new_task", "fsrace_fork(p);"),
	before("exiting", "kernel/exit.c", `exit_notify\(tsk, group_dead\);`, "fsrace_release(FSRACE_TASK, tsk);"),
	onEntry("waiting for a child", "kernel/exit.c", "wait_task_zombie", "fsrace_acquire(FSRACE_TASK, p);"),
	onEntry("a task's new name", "arch/x86/kernel/process_64.c", "start_thread", "fsrace_rename();"),
	replace("interrupts", softirq, `\t__irq_enter_raw\(\);`, "$0 fsrace_interrupt();"),
	// The interrupt that only asks for a reschedule comes by another path than the others.
	onEntry("preemption", sched, "preempt_schedule_irq", "current->kcsan_ctx.fsrace.pending.prompt = false;"),
	replace("soft interrupts", softirq, `(h->action\(h?\));`, "FSRACE_CALLBACK(FSRACE_SOFTIRQ, fsrace_softirq(vec_nr), h->action, $1);"),
	onEntry("raising a soft interrupt", softirq, "__raise_softirq_irqoff", "fsrace_release(FSRACE_SOFTIRQ, fsrace_softirq(nr));"),
	onEntry("scheduling a tasklet", softirq, "__tasklet_schedule_common", "fsrace_release(FSRACE_SOFTIRQ, t);"),
	replace("tasklets", softirq, `\t(t->callback\(t\)|t->func\(t->data\));`, "\tFSRACE_CALLBACK(FSRACE_SOFTIRQ, t, t->func, $1);"),

	// Queueing an item that is already pending orders too.
	onEntry("queueing work", workqueue, "queue_work_on __queue_work", "fsrace_release(FSRACE_WORK, work);"),
	onEntry("queueing delayed work", workqueue, "queue_delayed_work_on mod_delayed_work_on", "fsrace_release(FSRACE_WORK, &dwork->work);"),
	replace("work items", workqueue, `(worker->current_func\(work\));`, "FSRACE_CALLBACK(FSRACE_WORK, work, worker->current_func, ({"+
		" if (pwq->wq->flags & __WQ_ORDERED) fsrace_acquire(FSRACE_WORK, pwq->wq);"+
		" $1; fsrace_release(FSRACE_WORK, pwq->wq); }));"),
	onEntry("flushing work", workqueue, "__flush_work", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_WORK, work);"),
	onEntry("flushing a work queue", workqueue, "__flush_workqueue", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_WORK, wq);"),
	onEntry("queueing a kthread's work", kthread, "kthread_queue_work kthread_insert_work", "fsrace_release(FSRACE_WORK, work);"),
	replace("a kthread's work", kthread, `\t(work->func\(work\));`, "\tFSRACE_CALLBACK(FSRACE_WORK, work, work->func, ({"+
		" fsrace_acquire(FSRACE_WORK, worker); $1; fsrace_release(FSRACE_WORK, worker); }));"),

	onEntry("starting a timer", timer, "__mod_timer add_timer_on", "fsrace_release(FSRACE_TIMER, timer);"),
	replace("timers", timer, `\t(fn\(timer\));`, "\tFSRACE_CALLBACK(FSRACE_TIMER, timer, fn, $1);"),
	onEntry("stopping a timer", timer, "__timer_delete_sync", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_TIMER, timer);"),

	onEntry("call_rcu", rcu, "__call_rcu_common", "fsrace_release(FSRACE_RCU, head);"),
	replace("RCU callbacks", rcu, `\t(f\(rhp\));`, "\tFSRACE_CALLBACK(FSRACE_RCU, rhp, f, ({ fsrace_grace_period(); $1; }));"),
	onEntry("grace periods", rcu, "synchronize_rcu", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_RCU, &rcu_lock_map);"),
	onEntry("grace periods", "kernel/rcu/tree_exp.h", "synchronize_rcu_expedited", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_RCU, &rcu_lock_map);"),

	// synchronize_srcu is a callback and a completion, and needs no hook of its own.
	onEntry("SRCU readers", srcu, "__srcu_read_unlock", "fsrace_release(FSRACE_RCU, ssp);"),
	onEntry("call_srcu", srcu, "__call_srcu", "fsrace_release(FSRACE_RCU, rhp);"),
	replace("SRCU callbacks", srcu, `\t(rhp->func\(rhp\));`, "\tFSRACE_CALLBACK(FSRACE_RCU, rhp, rhp->func, ({ fsrace_acquire(FSRACE_RCU, ssp); $1; }));"),

	onEntry("calling other processors", smp, "smp_call_function_single smp_call_function_many_cond",
		"FSRACE_ACQUIRE_ON_RETURN(FSRACE_IPI, func); fsrace_release(FSRACE_IPI, func);"),
	replace("choosing processors to call", smp, `cond_func\((?:this_)?cpu, info\)`, "({ bool chosen = $0; fsrace_release(FSRACE_IPI, func); chosen; })"),
	replace("calls from other processors", smp, `\t(func\(info\));`, "\tFSRACE_CALLBACK(FSRACE_IPI, func, func, $1);"),
}

const (
	completion = "kernel/sched/completion.c"
	semaphore  = "kernel/locking/semaphore.c"

	// waitCondition matches a wait_event macro from its name to its first test
	// of the condition. $2 is the macro's first parameter.
	waitCondition = `(#define \w*wait_(?:var_)?event\w*\((\w+), condition[^#]*?if \(!?(?:\(|___wait_cond_timeout\()?)condition`
)

var waitHooks = []hook{
	onEntry("waking a task", sched, "try_to_wake_up", "fsrace_wake(p);"),
	onEntry("sleeping", sched, "schedule", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_WAKE_UP, current);"),
	replace("waking a lock's waiters", sched, `\t\twake_up_process\(task\);`,
		"\t\tfsrace_waking_lock_waiters(true); wake_up_process(task); fsrace_waking_lock_waiters(false);"),

	// A waiter that finds its condition true never sleeps, and a waker that
	// finds no waiter wakes nobody. They are ordered all the same.
	replace("wait_event", "include/linux/wait.h", waitCondition, "${1}FSRACE_ACQUIRE_IF(FSRACE_WAIT, &($2), condition)"),
	replace("wait_var_event", "include/linux/wait_bit.h", waitCondition, "${1}FSRACE_ACQUIRE_IF(FSRACE_WAIT, $2, condition)"),
	onEntry("waitqueue_active", "include/linux/wait.h", "waitqueue_active", "fsrace_release(FSRACE_WAIT, wq_head);"),
	onEntry("wake_up", "kernel/sched/wait.c", "__wake_up_common", "fsrace_release(FSRACE_WAIT, wq_head);"),
	onEntry("wake_up_bit", "kernel/sched/wait_bit.c", "wake_up_bit", "fsrace_release(FSRACE_WAIT, word);"),
	onEntry("wake_up_var", "kernel/sched/wait_bit.c", "wake_up_var", "fsrace_release(FSRACE_WAIT, var);"),
	onEntry("waiting on a buffer", "include/linux/buffer_head.h", "wait_on_buffer", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_WAIT, &bh->b_state);"),
	onEntry("waiting on a folio", pagemap, "folio_wait_locked folio_wait_locked_killable",
		"FSRACE_ACQUIRE_ON_RETURN(FSRACE_WAIT, folio_flags(folio, 0));"),

	onEntry("complete", completion, "complete_with_flags complete_all", "fsrace_release(FSRACE_COMPLETION, x);"),
	onEntry("wait_for_completion", completion, "__wait_for_common try_wait_for_completion", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_COMPLETION, x);"),

	onEntry("up", semaphore, "up", "fsrace_release(FSRACE_SEMAPHORE, sem);"),
	onEntry("down", semaphore, "down down_interruptible down_killable down_timeout", "FSRACE_ACQUIRE_ON_RETURN(FSRACE_SEMAPHORE, sem);"),
	replace("down_trylock", semaphore, `sem->count = count;`, "sem->count = count, fsrace_acquire(FSRACE_SEMAPHORE, sem);"),

	// An acquiring load looks like any marked read. A read barrier after it tells them apart.
	replace("smp_load_acquire", "include/asm-generic/barrier.h", `(#define smp_load_acquire\(p\)) (__smp_load_acquire\(p\))`,
		"$1 ({ __auto_type __loaded = $2; kcsan_rmb(); __loaded; })"),
	before("test_bit_acquire", "include/asm-generic/bitops/instrumented-non-atomic.h", `return arch_test_bit_acquire\(`, "kcsan_rmb();"),
	before("atomic_read_acquire", atomics, `return raw_atomic\w*_read_acquire\(`, "kcsan_rmb();"),
}

const (
	atomics = "include/linux/atomic/atomic-instrumented.h"
	lastPut = "fsrace_release(FSRACE_REFERENCE, v); return FSRACE_ACQUIRE_IF(FSRACE_REFERENCE, v, $1);"
)

// Every put of a reference releases, and the last one acquires.
var referenceHooks = []hook{
	replace("atomic_dec_and_test", atomics, `return (raw_atomic\w*_(?:dec|sub)_and_test\(.*\));`, lastPut),
	onEntry("putting a refcount_t", "include/linux/refcount.h", "__refcount_sub_and_test __refcount_dec", "fsrace_release(FSRACE_REFERENCE, r);"),
	before("the last put of a refcount_t", "include/linux/refcount.h", `smp_acquire__after_ctrl_dep\(\);`, "fsrace_acquire(FSRACE_REFERENCE, r);"),
	onEntry("refcount_dec_and_lock", "lib/refcount.c", "refcount_dec_not_one", "fsrace_release(FSRACE_REFERENCE, r);"),
	onEntry("atomic_dec_and_lock", "lib/dec_and_lock.c", "_atomic_dec_and_lock", "fsrace_release(FSRACE_REFERENCE, atomic);"),
	onEntry("putting a lockref", "lib/lockref.c", "lockref_put_return lockref_put_or_lock", "fsrace_release(FSRACE_REFERENCE, lockref);"),
	onEntry("the last put of a lockref", "lib/lockref.c", "lockref_mark_dead", "fsrace_acquire(FSRACE_REFERENCE, lockref);"),
}

const (
	slub           = "mm/slub.c"
	slabAllocation = "fsrace_alloc(p[i], s->object_size, _RET_IP_);"
)

// The slab hooks sit beside KMSAN's, which see bulk allocations too.
var memoryHooks = []hook{
	before("slab allocation", slub, `kmsan_slab_alloc\(s, p\[i\]`, slabAllocation),
	before("freeing to a slab", slub, `kmsan_slab_free\(s, x\);`, "fsrace_free(x, s->object_size, s->flags & SLAB_TYPESAFE_BY_RCU, _RET_IP_);"),
	onEntry("page allocation", "mm/page_alloc.c", "post_alloc_hook", "fsrace_alloc_pages(page, order);"),
	before("freeing pages", "mm/page_alloc.c", `trace_mm_page_free\(page, order\);`, "fsrace_free_pages(page, order);"),
	before("per-CPU allocation", "mm/percpu.c", `kmemleak_alloc_percpu\(ptr, size`,
		"for_each_possible_cpu(cpu) { fsrace_alloc(per_cpu_ptr(ptr, cpu), size, _RET_IP_); }"),
}
