// SPDX-License-Identifier: GPL-2.0
/*
 * Keeping freed memory out of use. The next allocation would otherwise get it at
 * once, and a late access would pass for one to the new object. From any context.
 */

#include <linux/mm.h>
#include <linux/slab.h>

#include "runtime.h"

#define MAX_OBJECTS (1 << 15)

/* Objects and pages may each take this part of the memory, which few programs come to. */
#define SHARE 12

/* A ring, from @oldest to @next. An object whose cache has been drained leaves an empty place. */
static struct {
	struct kmem_cache *cache;
	void *object;
	size_t size;
} objects[MAX_OBJECTS];
static unsigned int oldest, next;
static size_t object_bytes;
static arch_spinlock_t objects_lock = __ARCH_SPIN_LOCK_UNLOCKED;

static atomic_long_t pages;

static unsigned long lock_objects(void)
{
	unsigned long flags;

	raw_local_irq_save(flags);
	arch_spin_lock(&objects_lock);
	/* The frees that follow are neither recorded again nor kept. */
	fsrace_mute();
	return flags;
}

static void unlock_objects(unsigned long flags)
{
	fsrace_unmute();
	arch_spin_unlock(&objects_lock);
	raw_local_irq_restore(flags);
}

static void release(unsigned int place)
{
	typeof(*objects) *kept = &objects[place % MAX_OBJECTS];

	if (kept->cache)
		kmem_cache_free(kept->cache, kept->object);
	object_bytes -= kept->size;
	*kept = (typeof(*objects)){};
}

/* Returns whether it has taken the object, which the allocator must then leave alone. */
bool fsrace_quarantine(struct kmem_cache *cache, void *object, size_t size)
{
	unsigned long flags;

	if (!fsrace_recording())
		return false;
	flags = lock_objects();
	while (next - oldest == MAX_OBJECTS || object_bytes > totalram_pages() / SHARE * PAGE_SIZE)
		release(oldest++);
	objects[next++ % MAX_OBJECTS] = (typeof(*objects)){ cache, object, size };
	object_bytes += size;
	unlock_objects(flags);
	return true;
}

/* A cache must be empty when it is destroyed, as some are by an unmount. */
void fsrace_drain_quarantine(struct kmem_cache *cache)
{
	unsigned long flags = lock_objects();

	for (unsigned int place = oldest; place != next; place++) {
		if (objects[place % MAX_OBJECTS].cache == cache)
			release(place);
	}
	unlock_objects(flags);
}

/* Likewise for pages, which are never given back: the guest ends with its run. */
bool fsrace_quarantine_pages(unsigned int order)
{
	if (!fsrace_recording() || atomic_long_read(&pages) + (1L << order) > totalram_pages() / SHARE)
		return false;
	atomic_long_add(1L << order, &pages);
	return true;
}
