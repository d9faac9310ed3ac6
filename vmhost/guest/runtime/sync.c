// SPDX-License-Identifier: GPL-2.0
/* Locks and ordering, from anywhere in the kernel and from any context. */

#include <linux/export.h>
#include <linux/interrupt.h>
#include <linux/lockdep.h>
#include <linux/wait_bit.h>
#include <asm/sections.h>

#include "runtime.h"

void fsrace_release(enum fsrace_family family, const volatile void *key)
{
	fsrace_record(FSRACE_RELEASE, family, key, 0, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_release);

void fsrace_acquire(enum fsrace_family family, const volatile void *key)
{
	fsrace_record(FSRACE_ACQUIRE, family, key, 0, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_acquire);

/* Who gets a lock next is chance, so waking its waiters orders nothing. */
void fsrace_waking_lock_waiters(bool waking)
{
	fsrace_current()->unlocking = waking;
}

void fsrace_wake(struct task_struct *task)
{
	if (!fsrace_current()->unlocking)
		fsrace_record(FSRACE_RELEASE, FSRACE_WAKE_UP, task, 0, _RET_IP_);
}

void fsrace_grace_period(void)
{
	fsrace_record(FSRACE_ACQUIRE, FSRACE_RCU, &rcu_lock_map, 0, _RET_IP_);
}

/* The key by which raising a soft interrupt orders its handler on this processor. */
const void *fsrace_softirq(unsigned int nr)
{
	static DEFINE_PER_CPU(u8, keys[NR_SOFTIRQS]);

	return raw_cpu_ptr(&keys[nr]);
}

/* One grace period waits for all three kinds of reader, so they are one lock. */
static __always_inline void record_lock(enum fsrace_kind kind, u8 flags, struct lockdep_map *map,
					unsigned long ip)
{
	const char *name = map->name;

	if (map == &rcu_lock_map || map == &rcu_bh_lock_map || map == &rcu_sched_lock_map) {
		map = &rcu_lock_map;
		flags |= FSRACE_RCU_LOCK;
	}
	/* The host can read a name only if it is in the kernel's image. */
	fsrace_record(kind, flags, map, name >= _text ? (unsigned long)name : 0, ip);
}

/* Called on the way to a spinlock, a mutex or a rwsem, before preemption goes off. */
void fsrace_approach(unsigned long ip)
{
	struct fsrace_context *ctx = fsrace_recording();

	if (!ctx)
		return;
	fsrace_visit(ctx, ip);
	ctx->approach = FSRACE_COUNTED | fsrace_parkable();
}

/* This comes before the lock is held, but the context makes no access in between. */
void fsrace_lock(struct lockdep_map *map, int read, int trylock, unsigned long ip)
{
	struct fsrace_context *ctx = fsrace_current();
	u8 flags = ctx->approach | (read ? FSRACE_SHARED : 0) | (trylock ? FSRACE_TRIED : 0);

	ctx->approach = 0;
	record_lock(FSRACE_LOCK, flags, map, ip);
}

/* Whether the context may sleep as it unlocks tells the locks that sleep from those that spin. */
void fsrace_unlock(struct lockdep_map *map, unsigned long ip)
{
	record_lock(FSRACE_UNLOCK, fsrace_parkable(), map, ip);
}

void fsrace_downgrade(struct lockdep_map *map, unsigned long ip)
{
	record_lock(FSRACE_DOWNGRADE, 0, map, ip);
}

void fsrace_bit_lock(long nr, const volatile unsigned long *addr)
{
	fsrace_record(FSRACE_LOCK, FSRACE_BIT_LOCK, addr + BIT_WORD(nr), nr % BITS_PER_LONG, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_bit_lock);

void fsrace_bit_unlock(long nr, const volatile unsigned long *addr)
{
	fsrace_record(FSRACE_UNLOCK, FSRACE_BIT_LOCK | fsrace_parkable(), addr + BIT_WORD(nr), nr % BITS_PER_LONG,
		      _RET_IP_);
}
EXPORT_SYMBOL(fsrace_bit_unlock);

void fsrace_seq_begin(const void *seqcount)
{
	fsrace_current()->seq_reader = true;
	fsrace_record(FSRACE_SEQ_BEGIN, 0, seqcount, 0, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_seq_begin);

void fsrace_seq_check(const void *seqcount)
{
	fsrace_current()->seq_reader = false;
	fsrace_record(FSRACE_SEQ_CHECK, 0, seqcount, 0, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_seq_check);

void fsrace_seq_write_begin(const void *seqcount)
{
	fsrace_current()->seq_writer++;
	fsrace_record(FSRACE_LOCK, FSRACE_SEQ_LOCK, seqcount, 0, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_seq_write_begin);

void fsrace_seq_write_end(const void *seqcount)
{
	fsrace_current()->seq_writer--;
	fsrace_record(FSRACE_UNLOCK, FSRACE_SEQ_LOCK, seqcount, 0, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_seq_write_end);

/* The context is about to sleep until @object is free or is signalled. */
void fsrace_await(enum fsrace_family family, const volatile void *object, unsigned int bit)
{
	fsrace_record(FSRACE_SLEEP, family, object + BIT_WORD(bit) * sizeof(long), bit % BITS_PER_LONG, _RET_IP_);
}
EXPORT_SYMBOL(fsrace_await);

/* All bits share a few queues, which say nothing of what is awaited. */
void fsrace_await_queue(struct wait_queue_head *queue, struct wait_queue_entry *entry)
{
	const struct wait_bit_key *key = &container_of(entry, struct wait_bit_queue_entry, wq_entry)->key;

	if (entry->func == wake_bit_function)
		fsrace_await(FSRACE_BIT, key->flags, key->bit_nr);
	else
		fsrace_await(FSRACE_WAIT, queue, 0);
}
