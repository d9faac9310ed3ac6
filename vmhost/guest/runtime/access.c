// SPDX-License-Identifier: GPL-2.0
/*
 * The calls that the compiler and the KCSAN interface make at accesses and
 * barriers. Any context may make them. Each comes before the operation that it
 * describes.
 */

#include <linux/irqflags.h>
#include <linux/pgtable.h>
#include <linux/string.h>

#include "runtime.h"

#undef __kcsan_check_access
#undef kcsan_begin_scoped_access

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
	return flags;
}

/* Where the access runs, and what can take that processor from it. */
static __always_inline u8 processor(unsigned long addr)
{
	u8 level = in_task() ? 0 : in_hardirq() || in_nmi() ? 2 : 1;
	u8 shield = irqs_disabled() ? 3 : irq_count() ? 2 : preempt_count() ? 1 : 0;

	/* The work items of one worker take turns with it, as tasks do with a processor. */
	if (!level && addr - (unsigned long)current < sizeof(*current))
		return FSRACE_OWN_TASK;
	return raw_smp_processor_id() | level << FSRACE_LEVEL_SHIFT | shield << FSRACE_SHIELD_SHIFT;
}

/* The hook's own nature, beside the flags that go in the record. */
#define PROMPT		(1 << 8)	/* the compiler's, right before a load or a store */
#define ASSERTION	(1 << 9)	/* no access follows */

/* In a copy of one struct to another, the read's hook stands between the write's and the write. */
static __always_inline void make_room(struct fsrace_context *ctx, unsigned int nature)
{
	fsrace_settle(ctx, ctx->pending.prompt && (nature & FSRACE_WRITE || !ctx->pending.writes));
}

/* Follow an access up, to learn what it wrote, or to let a held context go after it. */
static __always_inline void follow(struct fsrace_context *ctx, struct fsrace_access access,
				   unsigned int nature, u64 value, u32 slot, bool watched)
{
	struct fsrace_pending *pending = &ctx->pending;

	if (watched)
		fsrace_emit(ctx, FSRACE_BEFORE, 0, value, slot, 0);
	pending->addr = access.addr;
	pending->before = value;
	pending->slot = slot;
	pending->size = min(access.size, sizeof(value));
	/* Memory from vmalloc() may be unmapped by the time of the next hook. */
	pending->writes = nature & FSRACE_WRITE && !(nature & ASSERTION) && access.size <= sizeof(value) &&
			  (access.addr < VMALLOC_START || access.addr > VMALLOC_END);
	pending->watched = watched;
	pending->prompt = nature & PROMPT;
}

/* Hold the context if that is due, and return whether the access is part of a collision. */
static noinline bool meet(struct fsrace_context *ctx, struct fsrace_access access, bool due)
{
	bool held = due && fsrace_hold(ctx, access);

	return fsrace_arrive(ctx, access) || held;
}

static __always_inline void record_access(const volatile void *addr, size_t size,
					  unsigned int nature, u32 pc)
{
	struct fsrace_access access = { (unsigned long)addr, size, pc, (u8)nature };
	struct fsrace_context *ctx = fsrace_recording_scope();
	bool due, watched;
	u64 value;
	u32 slot, visits;

	if (!ctx || !size)
		return;
	if (ctx->pending.size)
		make_room(ctx, nature);
	access.flags |= circumstances(ctx);
	access.cpu = processor(access.addr);
	fsrace_visit(ctx, pc);

	/*
	 * Every site counts down, held or not. Up to its first hold, a run then
	 * executes the very instructions of the run that predicted the race, and
	 * so comes to the same interleaving.
	 */
	visits = fsrace_countdown(pc) - 1;
	fsrace_set_countdown(pc, visits);
	due = !visits;
	fsrace_pass(ctx, FSRACE_PER_ACCESS);
	watched = unlikely(due || atomic_read(&fsrace_open_holds)) && meet(ctx, access, due);

	value = fsrace_peek(access.addr, size);
	if (size == sizeof(value) && nature & FSRACE_READ && value >= PAGE_OFFSET && value < MODULES_END)
		access.flags |= FSRACE_POINTER;
	slot = fsrace_emit_access(ctx, FSRACE_ACCESS, access);
	if (nature & FSRACE_WRITE || watched)
		follow(ctx, access, nature, value, slot, watched);

	if (unlikely(ctx->releasing)) {
		ctx->releasing = false;
		if (nature & FSRACE_WRITE)
			fsrace_emit(ctx, FSRACE_RELEASE, FSRACE_BARRIER, access.addr, 0, pc);
	}
	ctx->last_read = nature & FSRACE_READ ? access.addr : 0;

	/* Whoever sees a counter drained to zero comes after those who put it. */
	if (nature == (FSRACE_READ | FSRACE_MARKED) && size == sizeof(atomic_t) && !value)
		fsrace_emit(ctx, FSRACE_ACQUIRE, FSRACE_REFERENCE, access.addr, 0, pc);
}

#define ACCESS_HOOK(name, size, flags)						\
	HOOK(void, __tsan_##name##size, void *addr)				\
	{									\
		record_access(addr, size, PROMPT | flags, _RET_IP_);		\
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

static noinline void record_range(const volatile void *addr, size_t size, unsigned int nature, u32 pc)
{
	record_access(addr, size, nature, pc);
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

/*
 * An assertion stands for the plain access that nothing may race with: a read
 * if it excludes only writers, and else a write.
 */
static unsigned int nature_of(int type)
{
	return (type & KCSAN_ACCESS_WRITE ? FSRACE_WRITE : FSRACE_READ) |
	       (type & KCSAN_ACCESS_COMPOUND ? FSRACE_READ : 0) |
	       (type & KCSAN_ACCESS_ATOMIC ? FSRACE_MARKED : 0) |
	       (type & KCSAN_ACCESS_ASSERT ? ASSERTION : 0);
}

/* Atomics, bit operations, assertions and copies to and from user space come here. */
HOOK(void, __kcsan_check_access, const volatile void *addr, size_t size, int type)
{
	/*
	 * Which bits a write changes is known only at a collision, so an assertion
	 * on some bits goes unchecked. It still vouches for the read that follows it.
	 */
	if (type & KCSAN_ACCESS_ASSERT && fsrace_current()->masked)
		fsrace_current()->marks_next = true;
	else
		record_range(addr, size, nature_of(type), _RET_IP_);
}

/* Any access within the scope is concurrent with its start or with its end. */
HOOK(struct kcsan_scoped_access *, kcsan_begin_scoped_access, const volatile void *addr,
     size_t size, int type, struct kcsan_scoped_access *scope)
{
	*scope = (struct kcsan_scoped_access){ .ptr = addr, .size = size, .type = type, .ip = _RET_IP_ };
	kcsan_end_scoped_access(scope);
	return scope;
}

HOOK(void, kcsan_end_scoped_access, struct kcsan_scoped_access *scope)
{
	record_range(scope->ptr, scope->size, nature_of(scope->type), scope->ip);
}

HOOK(void, kcsan_set_access_mask, unsigned long mask)
{
	fsrace_current()->masked = mask;
}

/* ASSERT_EXCLUSIVE_BITS() calls this outside the scope too, where no read uses it up. */
HOOK(void, kcsan_atomic_next, int n)
{
}

/*
 * These regions are for sequence counts. Those in <linux/seqlock.h> have hooks of
 * their own, so only code that builds on a count by hand comes here.
 */
HOOK(void, kcsan_nestable_atomic_begin, void)
{
	fsrace_current()->seq_writer++;
}

HOOK(void, kcsan_nestable_atomic_end, void)
{
	fsrace_current()->seq_writer--;
}

HOOK(void, kcsan_flat_atomic_begin, void)
{
	fsrace_current()->seq_reader = true;
}

HOOK(void, kcsan_flat_atomic_end, void)
{
	fsrace_current()->seq_reader = false;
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
	struct fsrace_context *ctx = fsrace_recording_scope();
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
