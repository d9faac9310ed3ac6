/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The runtime records and the host judges. This is the path that every record
 * takes: it never allocates, sleeps, locks or prints.
 */
#ifndef FSRACE_RUNTIME_H
#define FSRACE_RUNTIME_H

#include <linux/atomic.h>
#include <linux/percpu.h>
#include <linux/preempt.h>
#include <linux/sched.h>
#include <linux/smp.h>

#include "abi.h"

extern struct fsrace_shared *fsrace_shared;
extern bool fsrace_tracing;

/* One for each of soft interrupts, interrupts and NMIs. */
DECLARE_PER_CPU(struct fsrace_context, fsrace_interrupts[3]);

void fsrace_announce(struct fsrace_context *ctx);

static __always_inline struct fsrace_context *fsrace_current(void)
{
	if (likely(in_task()))
		return &current->kcsan_ctx.fsrace;
	return raw_cpu_ptr(&fsrace_interrupts[interrupt_context_level() - 1]);
}

/* The current context, or NULL if it is to record nothing now. */
static __always_inline struct fsrace_context *fsrace_recording(void)
{
	struct fsrace_context *ctx;

	if (!fsrace_tracing)
		return NULL;
	ctx = fsrace_current();
	if (unlikely(ctx->muted))
		return NULL;
	if (unlikely(!ctx->id))
		fsrace_announce(ctx);
	return ctx;
}

/*
 * Claiming a slot is the only shared step, so the order of the slots is an
 * order in which the events could have happened, on any number of processors.
 */
static __always_inline void fsrace_emit(const struct fsrace_context *ctx, enum fsrace_kind kind,
					u8 flags, unsigned long addr, u32 size, u32 pc)
{
	struct fsrace_shared *shared = fsrace_shared;
	u32 slot = raw_atomic_fetch_inc((atomic_t *)&shared->nr_records);

	if (unlikely(slot >= FSRACE_MAX_RECORDS))
		return;
	shared->records[slot] = (struct fsrace_record){
		.addr = addr,
		.pc = pc,
		.size = size,
		.context = ctx->id,
		.kind = kind,
		.flags = flags,
		.depth = ctx->depth,
		.cpu = raw_smp_processor_id(),
	};
}

static __always_inline void fsrace_record(enum fsrace_kind kind, u8 flags,
					  const volatile void *addr, u32 size, u32 pc)
{
	struct fsrace_context *ctx = fsrace_recording();

	if (ctx)
		fsrace_emit(ctx, kind, flags, (unsigned long)addr, size, pc);
}

struct fsrace_access {
	unsigned long addr;
	u32 size;
	u32 pc;
	u8 flags;
};

/* schedule.c */
extern int fsrace_until_delay;
extern atomic_t fsrace_nr_held;
void fsrace_delay(void);
void fsrace_hold(struct fsrace_context *ctx, struct fsrace_access access);
void fsrace_arrive(struct fsrace_access access);

/* disk.c */
int fsrace_add_disk(void);
void fsrace_size_disk(void);

#endif /* FSRACE_RUNTIME_H */
