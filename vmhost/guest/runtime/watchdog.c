// SPDX-License-Identifier: GPL-2.0
/* Ending a run that hangs. All times are the guest's, whose clock jumps ahead while it is idle. */

#include <linux/sched/clock.h>
#include <linux/sched/debug.h>
#include <linux/sched/signal.h>
#include <linux/timer.h>

#include "compat.h"
#include "runtime.h"

/*
 * A task that has slept uninterruptibly for this long is stuck. The slowest timers that
 * end such a sleep are those of the journals and the flusher, of 30 s, and a lease's of 45 s.
 */
#define STUCK_SECONDS 64

/* In this time some call must return, whatever it waits for. It is longer than all the holds of one run. */
#define HANG_SECONDS 600

#define LOOK_SECONDS 8

static unsigned long fed;
static u32 records_when_fed;

static bool is_stuck(const struct task_struct *task)
{
	unsigned int state = READ_ONCE(task->__state);

	return state & TASK_UNINTERRUPTIBLE && !(state & TASK_NOLOAD) &&
	       (s64)(local_clock() - task->se.exec_start) > STUCK_SECONDS * NSEC_PER_SEC;
}

static bool any_is_stuck(void)
{
	struct task_struct *process, *task;
	bool stuck = false;

	rcu_read_lock();
	for_each_process_thread(process, task)
		stuck |= is_stuck(task);
	rcu_read_unlock();
	return stuck;
}

/* A workload is one long call, and lives for as long as it fills windows. It may freeze its file system at will. */
static bool hangs(void)
{
	if (fsrace_shared->stream.on && fsrace_shared->nr_records - records_when_fed >= FSRACE_WINDOW)
		fsrace_feed_watchdog();
	if (time_after(jiffies, fed + HANG_SECONDS * HZ))
		return true;
	return !fsrace_shared->stream.on && !fsrace_held_since(jiffies - STUCK_SECONDS * HZ) && any_is_stuck();
}

static void look(struct timer_list *timer)
{
	fsrace_mute();
	if (hangs()) {
		WRITE_ONCE(fsrace_tracing, FSRACE_NOTHING);
		console_verbose();
		compat_print_directly(); /* the stacks may be more than the log holds */
		pr_emerg("fsrace: the program hangs\n");
		show_state_filter(TASK_UNINTERRUPTIBLE);
		fsrace_stop(FSRACE_HUNG);
	}
	mod_timer(timer, jiffies + LOOK_SECONDS * HZ);
	fsrace_unmute();
}

static DEFINE_TIMER(watchdog, look);

void fsrace_feed_watchdog(void)
{
	fsrace_mute();
	fed = jiffies;
	records_when_fed = fsrace_shared->nr_records;
	mod_timer(&watchdog, jiffies + STUCK_SECONDS * HZ);
	fsrace_unmute();
}
