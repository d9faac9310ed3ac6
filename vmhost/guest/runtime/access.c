// SPDX-License-Identifier: GPL-2.0
/*
 * The calls that the compiler and the KCSAN interface make: accesses, barriers,
 * function entries and basic blocks. Any context may make them. Each comes
 * before the operation that it describes.
 */

#include <linux/export.h>
#include <linux/hash.h>
#include <linux/irqflags.h>
#include <linux/string.h>

#include "runtime.h"

/* Declare, define and export a function that only the compiler calls. */
#define HOOK(type, name, ...)			\
	type name(__VA_ARGS__);			\
	EXPORT_SYMBOL(name);			\
	type name(__VA_ARGS__)

/* What the context knows about this access, beyond what its hook says. */
static __always_inline u8 circumstances(struct fsrace_context *ctx)
{
	u8 flags = 0;

	if (unlikely(ctx->marks_next)) {
		ctx->marks_next = false;
		flags |= FSRACE_MARKED;
	}
	if (ctx->data_race)
		flags |= FSRACE_IN_DATA_RACE;
	if (ctx->seq_reader || ctx->seq_writer)
		flags |= FSRACE_IN_SEQUENCE;
	if (preempt_count() || irqs_disabled())
		flags |= FSRACE_PINNED;
	return flags;
}

/* The load can fault only if the access that is about to follow would. */
static __always_inline bool reads_pointer(struct fsrace_access access)
{
	unsigned long value;

	if (access.size != sizeof(value) || !(access.flags & FSRACE_READ))
		return false;
	value = READ_ONCE(*(unsigned long *)access.addr);
	return value >= PAGE_OFFSET && value < MODULES_END;
}

static __always_inline void record_access(const volatile void *addr, size_t size, u8 flags, u32 pc)
{
	struct fsrace_access access = { (unsigned long)addr, size, pc, flags };
	struct fsrace_context *ctx = fsrace_recording();

	if (!ctx || !size)
		return;
	access.flags |= circumstances(ctx);

	/*
	 * Every site counts down, held or not. Up to its first hold, a run then
	 * executes the very instructions of the run that predicted the race, and
	 * so comes to the same interleaving.
	 */
	if (unlikely(!--fsrace_shared->countdown[FSRACE_SITE_SLOT(pc)]))
		fsrace_hold(ctx, access);
	else if (unlikely(--fsrace_until_delay < 0))
		fsrace_delay();

	if (reads_pointer(access))
		access.flags |= FSRACE_POINTER;
	fsrace_emit(ctx, FSRACE_ACCESS, access.flags, access.addr, size, pc);

	if (unlikely(ctx->releasing)) {
		ctx->releasing = false;
		if (flags & FSRACE_WRITE)
			fsrace_emit(ctx, FSRACE_RELEASE, FSRACE_BARRIER, access.addr, 0, pc);
	}
	ctx->last_read = flags & FSRACE_READ ? access.addr : 0;

	if (unlikely(raw_atomic_read(&fsrace_nr_held)))
		fsrace_arrive(access);
}

#define ACCESS_HOOK(name, size, flags)						\
	HOOK(void, __tsan_##name##size, void *addr)				\
	{									\
		record_access(addr, size, flags, _RET_IP_);			\
	}									\
	void __tsan_unaligned_##name##size(void *addr) __alias(__tsan_##name##size); \
	EXPORT_SYMBOL(__tsan_unaligned_##name##size)

#define ACCESS_HOOKS(size)							\
	ACCESS_HOOK(read, size, FSRACE_READ);					\
	ACCESS_HOOK(write, size, FSRACE_WRITE);					\
	ACCESS_HOOK(read_write, size, FSRACE_READ | FSRACE_WRITE);		\
	ACCESS_HOOK(volatile_read, size, FSRACE_READ | FSRACE_MARKED);		\
	ACCESS_HOOK(volatile_write, size, FSRACE_WRITE | FSRACE_MARKED)

ACCESS_HOOKS(1);
ACCESS_HOOKS(2);
ACCESS_HOOKS(4);
ACCESS_HOOKS(8);
ACCESS_HOOKS(16);

static noinline void record_range(const volatile void *addr, size_t size, u8 flags, u32 pc)
{
	record_access(addr, size, flags, pc);
}

HOOK(void, __tsan_read_range, void *addr, size_t size)
{
	record_range(addr, size, FSRACE_READ, _RET_IP_);
}

HOOK(void, __tsan_write_range, void *addr, size_t size)
{
	record_range(addr, size, FSRACE_WRITE, _RET_IP_);
}

HOOK(void *, __tsan_memset, void *to, int byte, size_t size)
{
	record_range(to, size, FSRACE_WRITE, _RET_IP_);
	return memset(to, byte, size);
}

HOOK(void *, __tsan_memmove, void *to, const void *from, size_t size)
{
	record_range(from, size, FSRACE_READ, _RET_IP_);
	record_range(to, size, FSRACE_WRITE, _RET_IP_);
	return memmove(to, from, size);
}

void *__tsan_memcpy(void *to, const void *from, size_t size) __alias(__tsan_memmove);
EXPORT_SYMBOL(__tsan_memcpy);

HOOK(int, __tsan_memcmp, const void *a, const void *b, size_t size)
{
	record_range(a, size, FSRACE_READ, _RET_IP_);
	record_range(b, size, FSRACE_READ, _RET_IP_);
	return memcmp(a, b, size);
}

/* Atomics, bit operations and copies to and from user space come here. */
HOOK(void, __kcsan_check_access, const volatile void *addr, size_t size, int type)
{
	u8 flags = type & KCSAN_ACCESS_WRITE ? FSRACE_WRITE : FSRACE_READ;

	/* An assertion touches no memory. */
	if (type & KCSAN_ACCESS_ASSERT)
		return;
	if (type & KCSAN_ACCESS_COMPOUND)
		flags |= FSRACE_READ;
	if (type & KCSAN_ACCESS_ATOMIC)
		flags |= FSRACE_MARKED;
	record_access(addr, size, flags, _RET_IP_);
}

HOOK(struct kcsan_scoped_access *, kcsan_begin_scoped_access, const volatile void *addr,
     size_t size, int type, struct kcsan_scoped_access *scope)
{
	return scope;
}

HOOK(void, kcsan_end_scoped_access, struct kcsan_scoped_access *scope)
{
}

HOOK(void, kcsan_set_access_mask, unsigned long mask)
{
}

/* Only ASSERT_EXCLUSIVE_BITS() still calls this, for the one read that follows it. */
HOOK(void, kcsan_atomic_next, int n)
{
	fsrace_current()->marks_next = n;
}

HOOK(void, kcsan_disable_current, void)
{
	fsrace_current()->data_race++;
}

HOOK(void, kcsan_enable_current, void)
{
	struct fsrace_context *ctx = fsrace_current();

	if (ctx->data_race)
		ctx->data_race--;
}

void kcsan_enable_current_nowarn(void) __alias(kcsan_enable_current);
EXPORT_SYMBOL(kcsan_enable_current_nowarn);

/*
 * A write barrier makes the write after it a release, and a read barrier makes
 * the read before it an acquire.
 */
HOOK(void, __tsan_atomic_signal_fence, int barrier)
{
	struct fsrace_context *ctx = fsrace_recording();
	bool full = barrier == __KCSAN_BARRIER_TO_SIGNAL_FENCE_mb;
	bool read = barrier == __KCSAN_BARRIER_TO_SIGNAL_FENCE_rmb;

	if (!ctx)
		return;
	if (!read)
		ctx->releasing = true;
	if ((read || full) && ctx->last_read) {
		fsrace_emit(ctx, FSRACE_ACQUIRE, FSRACE_BARRIER, ctx->last_read, 0, _RET_IP_);
		ctx->last_read = 0;
	}
}

/* Barriers outside the scope order no access that is recorded next to them. */
HOOK(void, __kcsan_mb, void) { }
HOOK(void, __kcsan_wmb, void) { }
HOOK(void, __kcsan_rmb, void) { }
HOOK(void, __kcsan_release, void) { }
HOOK(void, __tsan_init, void) { }

HOOK(void, __tsan_func_entry, void *call_site)
{
	struct fsrace_context *ctx = fsrace_recording();

	if (!ctx)
		return;
	fsrace_emit(ctx, FSRACE_CALL, 0, _RET_IP_, 0, (unsigned long)call_site);
	ctx->depth++;
}

/* Returns need no record: every record carries its depth. */
HOOK(void, __tsan_func_exit, void)
{
	struct fsrace_context *ctx = fsrace_recording();

	if (!ctx || !ctx->depth)
		return;
	/* Some sequence reads are never checked. None outlives its system call. */
	if (!--ctx->depth)
		ctx->seq_reader = false;
}

/*
 * An edge is recorded unless its slot shows that it was already. Two edges that
 * share a slot are recorded more than once, so none is ever lost.
 */
HOOK(void, __sanitizer_cov_trace_pc, void)
{
	struct fsrace_context *ctx = fsrace_recording();
	u32 from, to = _RET_IP_;
	u64 edge, *slot;

	if (!ctx)
		return;
	from = ctx->block;
	ctx->block = to;
	edge = (u64)from << 32 | to;
	slot = &fsrace_shared->edges[hash_64(edge, ilog2(FSRACE_EDGE_SLOTS))];
	if (likely(*slot == edge))
		return;
	*slot = edge;
	fsrace_emit(ctx, FSRACE_EDGE, 0, from, 0, to);
}
