// SPDX-License-Identifier: GPL-2.0
/* The life of a run: serving the executor from the snapshot to the stop. */

#include <linux/debug_locks.h>
#include <linux/irq_work.h>
#include <linux/kcsan.h>
#include <linux/workqueue.h>

#include "runtime.h"

bool fsrace_begun;

/*
 * The host takes its snapshot while this spins. A stop by pvpanic would come at
 * no fixed instruction, and could leave a timer due, after which runs diverge.
 */
static void await_program(void __user *program)
{
	smp_store_release(&fsrace_shared->status, FSRACE_READY);
	while (!smp_load_acquire(&fsrace_shared->go))
		cpu_relax();
	fsrace_begin_run(program);
	fsrace_open_windows();
	fsrace_begun = true;
	/* The mount is the same in every run in turn, and may be most of one. */
	if (fsrace_shared->turns.on)
		fsrace_trace(FSRACE_SYNCHRONISATION);
	else
		fsrace_trace(fsrace_shared->untraced ? FSRACE_NOTHING : FSRACE_EVERYTHING);
}

/* Runs in turn have their mount in common, and so start from a second snapshot. */
static void await_after_mount(void __user *program)
{
	if (!fsrace_shared->awaits_after_mount)
		return;
	fsrace_mute();
	fsrace_await_idle();
	WRITE_ONCE(fsrace_shared->go, 0);
	await_program(program);
	fsrace_unmute();
}

/*
 * Another processor may have claimed a slot and not filled it yet. It has preemption off
 * meanwhile, so a grace period waits for it. An IPI would not: it can come in between.
 */
void __noreturn fsrace_finish(void)
{
	WRITE_ONCE(fsrace_tracing, FSRACE_NOTHING);
	synchronize_rcu_expedited();
	fsrace_stop(FSRACE_DONE);
}

static void finish_in_task(struct work_struct *work)
{
	fsrace_finish();
}

static void leave_interrupt(struct irq_work *irq_work)
{
	static DECLARE_WORK(work, finish_in_task);

	schedule_work(&work);
}

/* From any context, even the scheduler's. */
void fsrace_finish_soon(void)
{
	static DEFINE_IRQ_WORK(irq_work, leave_interrupt);

	WRITE_ONCE(fsrace_tracing, FSRACE_NOTHING);
	irq_work_queue(&irq_work);
}

/* Task context only. Returns whether the call was meant for the runtime. */
bool fsrace_prctl(int option, unsigned long request, unsigned long a, unsigned long b)
{
	if (option != FSRACE_PRCTL)
		return false;
	switch (request) {
	case FSRACE_AWAIT_PROGRAM:
		await_program((void __user *)a);
		break;
	case FSRACE_MOUNTED:
		await_after_mount((void __user *)a);
		break;
	case FSRACE_ENTER_SYSCALL:
		fsrace_await_turn(a);
		fsrace_log_call(FSRACE_BEGAN, a, 0);
		fsrace_record(FSRACE_SYSCALL, 0, NULL, a, 0);
		break;
	case FSRACE_LEAVE_SYSCALL:
		fsrace_record(FSRACE_RETURN, 0, (void *)b, a, 0);
		fsrace_log_call(FSRACE_RETURNED, a, b);
		if (fsrace_coda_is_over())
			fsrace_finish();
		fsrace_feed_watchdog();
		fsrace_end_turn(a);
		break;
	case FSRACE_SIGNAL:
		fsrace_release(FSRACE_PROGRAM, (void *)a);
		break;
	case FSRACE_SIGNALLED:
		fsrace_acquire(FSRACE_PROGRAM, (void *)a);
		break;
	case FSRACE_DROP_WRITES:
		WRITE_ONCE(fsrace_dropping_writes, a);
		break;
	case FSRACE_FAIL_IO:
		fsrace_fail_io(a, b);
		break;
	case FSRACE_GIVE_TURNS:
		fsrace_give_turns(a);
		break;
	case FSRACE_LOG:
		fsrace_log_for_executor((void __user *)a, (void __user *)b);
		break;
	case FSRACE_END_TRACE:
		fsrace_trace(FSRACE_NOTHING);
		break;
	case FSRACE_FINISH:
		fsrace_finish();
	}
	return true;
}

/* Only lockdep's annotations are of use here, and not its costly bookkeeping. */
void __init kcsan_init(void)
{
	debug_locks = 0;
}
