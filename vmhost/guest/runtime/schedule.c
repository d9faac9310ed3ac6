// SPDX-License-Identifier: GPL-2.0
/*
 * Delays and holds, as the host laid them out. Both work from any context,
 * with any lock held.
 *
 * When QEMU emulates all processors on one thread, cpu_relax() passes that
 * thread to the next processor. A few calls change the interleaving.
 */

#include <linux/delay.h>
#include <linux/rcupdate.h>

#include "runtime.h"

/*
 * A context that cannot sleep spins at most this long. Emulating a spin costs
 * real time, and it cannot win if the partner waits for a lock that it holds.
 */
#define MAX_SPIN_US 1500

/* The longest nap of a sleeping hold, and so the latest that it notices its partner. */
#define MAX_NAP_US 250000

struct watch {
	struct fsrace_access access;
	atomic_t taken;
	bool open;
	bool met;
};

int fsrace_until_delay;
atomic_t fsrace_nr_held;

static unsigned int next_delay;
static struct watch watches[FSRACE_MAX_HOLDS];

/* Races between processors here only shift the delays. */
void fsrace_delay(void)
{
	struct fsrace_delay delay = fsrace_shared->delays[next_delay++ % FSRACE_DELAYS];

	fsrace_until_delay = delay.gap;
	/* While one context is held, let the others hurry to it. */
	if (raw_atomic_read(&fsrace_nr_held))
		return;
	while (delay.length--)
		cpu_relax();
}

static bool awaits(int i, struct fsrace_access access)
{
	const struct fsrace_access *held = &watches[i].access;

	return smp_load_acquire(&watches[i].open) && fsrace_shared->holds[i].partner == access.pc &&
	       ((held->flags | access.flags) & FSRACE_WRITE) &&
	       held->addr < access.addr + access.size && access.addr < held->addr + held->size;
}

/* Called after the access is recorded, so that it lies within the hold in the trace. */
void fsrace_arrive(struct fsrace_access access)
{
	for (int i = 0; i < FSRACE_MAX_HOLDS; i++) {
		if (awaits(i, access))
			WRITE_ONCE(watches[i].met, true);
	}
}

static bool is_awaited(struct fsrace_access access)
{
	for (int i = 0; i < FSRACE_MAX_HOLDS; i++) {
		if (awaits(i, access))
			return true;
	}
	return false;
}

static bool may_sleep(void)
{
	return preemptible() && !rcu_preempt_depth() && task_is_running(current) &&
	       !is_idle_task(current);
}

/* Sleeping lets the guest's clock jump, so a partner on a five-second timer costs nothing. */
static void sleep_until_met(const struct watch *watch, u32 patience_us)
{
	for (u32 nap = 20, slept = 0; slept < patience_us && !READ_ONCE(watch->met);) {
		usleep_range(nap, nap);
		slept += nap;
		nap = min(2 * nap, MAX_NAP_US);
	}
}

static void spin_until_met(const struct watch *watch, u32 patience_us)
{
	for (u32 us = min(patience_us, MAX_SPIN_US); us && !READ_ONCE(watch->met); us--) {
		/* About a microsecond, in which the other processors' timers come due. */
		for (int i = 0; i < 500; i++)
			asm volatile("");
		cpu_relax();
	}
}

static void wait_for_partner(struct fsrace_context *ctx, struct watch *watch, u32 patience_us)
{
	raw_atomic_inc(&fsrace_nr_held);
	smp_store_release(&watch->open, true);
	/* The locks and wake-ups of our own sleep are no part of the run. */
	ctx->muted++;
	if (may_sleep())
		sleep_until_met(watch, patience_us);
	else
		spin_until_met(watch, patience_us);
	ctx->muted--;
	WRITE_ONCE(watch->open, false);
	raw_atomic_dec(&fsrace_nr_held);
}

static int hold_at(u32 pc)
{
	for (int i = 0; i < FSRACE_MAX_HOLDS; i++) {
		if (fsrace_shared->holds[i].pc == pc && fsrace_shared->holds[i].tries &&
		    !READ_ONCE(watches[i].met))
			return i;
	}
	return -1;
}

/*
 * The host finds the collisions: every conflicting access that lies between
 * the HOLD record and the record of the held access itself.
 */
void fsrace_hold(struct fsrace_context *ctx, struct fsrace_access access)
{
	int i = hold_at(access.pc);

	if (i < 0)
		return;
	/* Come here again at the next visit, until the tries are used up. */
	fsrace_shared->countdown[FSRACE_SITE_SLOT(access.pc)] = 1;
	if (is_awaited(access) || raw_atomic_xchg(&watches[i].taken, 1))
		return;
	fsrace_shared->holds[i].tries--;
	watches[i].access = access;
	fsrace_emit(ctx, FSRACE_HOLD, access.flags, access.addr, access.size, access.pc);
	wait_for_partner(ctx, &watches[i], fsrace_shared->holds[i].patience_us);
	raw_atomic_set_release(&watches[i].taken, 0);
}
