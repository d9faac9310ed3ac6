// SPDX-License-Identifier: GPL-2.0
/* Allocations, so that the host can tell an object from the last one at its address. */

#include <linux/mm.h>

#include "runtime.h"

/* Objects past the limit have no known origin. */
#define MAX_OLD_OBJECTS (1 << 15)

/* Most objects that a boot frees are among the last that it made. */
#define FREE_SEARCH 64

/* The objects made before the snapshot, which no trace shows. */
static struct {
	unsigned long addr;
	u32 size;
	u32 pc;
} old_objects[MAX_OLD_OBJECTS];
static unsigned int nr_old_objects;
static arch_spinlock_t old_objects_lock = __ARCH_SPIN_LOCK_UNLOCKED;

/* A size of 0 forgets the object. */
static void note_old_object(const void *object, size_t size, unsigned long ip)
{
	unsigned long flags;

	raw_local_irq_save(flags);
	arch_spin_lock(&old_objects_lock);
	if (size && nr_old_objects < MAX_OLD_OBJECTS)
		old_objects[nr_old_objects++] = (typeof(*old_objects)){ (unsigned long)object, size, ip };
	for (int i = nr_old_objects - 1, last = i; !size && i >= max(0, last - FREE_SEARCH); i--) {
		if (old_objects[i].addr == (unsigned long)object) {
			memmove(&old_objects[i], &old_objects[i + 1], (last - i) * sizeof(*old_objects));
			nr_old_objects--;
			break;
		}
	}
	arch_spin_unlock(&old_objects_lock);
	raw_local_irq_restore(flags);
}

/* The newest entry is the one that counts: older ones at the address were freed. */
void fsrace_emit_origin(const struct fsrace_context *ctx, unsigned long addr)
{
	for (int i = nr_old_objects - 1; i >= 0; i--) {
		if (addr - old_objects[i].addr < old_objects[i].size) {
			fsrace_emit(ctx, FSRACE_ORIGIN, 0, old_objects[i].addr, old_objects[i].size,
				    old_objects[i].pc);
			return;
		}
	}
}

void fsrace_alloc(const void *object, size_t size, unsigned long ip)
{
	if (object && !fsrace_begun)
		note_old_object(object, size, ip);
	else if (object)
		fsrace_record(FSRACE_ALLOC, 0, object, size, ip);
}

/* Readers may touch an object of a SLAB_TYPESAFE_BY_RCU cache after it is freed. */
void fsrace_free(const void *object, size_t size, bool typesafe, unsigned long ip)
{
	if (!fsrace_begun)
		note_old_object(object, 0, ip);
	else if (!typesafe)
		fsrace_record(FSRACE_FREE, 0, object, size, ip);
}

/* A page has a new owner, and so has the struct page that describes it. */
void fsrace_alloc_pages(struct page *page, unsigned int order)
{
	fsrace_record(FSRACE_ALLOC, 0, page_address(page), PAGE_SIZE << order, _RET_IP_);
	fsrace_record(FSRACE_ALLOC, 0, page, sizeof(*page) << order, _RET_IP_);
}

void fsrace_free_pages(struct page *page, unsigned int order)
{
	fsrace_record(FSRACE_FREE, 0, page_address(page), PAGE_SIZE << order, _RET_IP_);
}
