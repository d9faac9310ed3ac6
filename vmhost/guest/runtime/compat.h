/* SPDX-License-Identifier: GPL-2.0 */
/*
 * The interfaces that differ between kernels. The build writes features.h from
 * the table in vmhost/internal/kernel/features.go.
 */
#ifndef FSRACE_COMPAT_H
#define FSRACE_COMPAT_H

#include <linux/blkdev.h>
#include <linux/console.h>
#include <linux/hrtimer.h>
#include <linux/kthread.h>

#include "features.h"

#ifdef FSRACE_HAS_DUMP_DETAIL
#define compat_dump_detail struct kmsg_dump_detail *
#else
#define compat_dump_detail enum kmsg_dump_reason
#endif

#ifdef FSRACE_HAS_KTHREAD_RUN_WORKER
#define compat_run_worker(name) kthread_run_worker(0, name)
#else
#define compat_run_worker(name) kthread_create_worker(0, name)
#endif

/* From now on this processor writes messages itself, and leaves none to the console's thread. */
static inline void compat_print_directly(void)
{
#ifdef FSRACE_HAS_CONSOLE_THREADS
	nbcon_cpu_emergency_enter();
#endif
}

static inline void compat_hrtimer_setup(struct hrtimer *timer, enum hrtimer_restart (*function)(struct hrtimer *),
					enum hrtimer_mode mode)
{
#ifdef FSRACE_HAS_HRTIMER_SETUP
	hrtimer_setup(timer, function, CLOCK_MONOTONIC, mode);
#else
	hrtimer_init(timer, CLOCK_MONOTONIC, mode);
	timer->function = function;
#endif
}

/* It takes discards and claims a write cache, so that file systems flush and order as they do on hardware. */
static inline struct gendisk *compat_alloc_disk(void)
{
	struct gendisk *disk;
#ifdef FSRACE_HAS_QUEUE_LIMITS
	struct queue_limits limits = {
		.physical_block_size = PAGE_SIZE,
		.discard_granularity = PAGE_SIZE,
		.max_hw_discard_sectors = UINT_MAX >> SECTOR_SHIFT,
#ifdef FSRACE_HAS_QUEUE_FEATURES
		.features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA | BLK_FEAT_NOWAIT,
#endif
	};

	disk = blk_alloc_disk(&limits, NUMA_NO_NODE);
#else
	disk = blk_alloc_disk(NUMA_NO_NODE);
	if (disk) {
		blk_queue_physical_block_size(disk->queue, PAGE_SIZE);
		blk_queue_max_discard_sectors(disk->queue, UINT_MAX >> SECTOR_SHIFT);
		disk->queue->limits.discard_granularity = PAGE_SIZE;
	}
#endif
#ifndef FSRACE_HAS_QUEUE_FEATURES
	if (!IS_ERR_OR_NULL(disk)) {
		blk_queue_write_cache(disk->queue, true, true);
		blk_queue_flag_set(QUEUE_FLAG_NOWAIT, disk->queue);
	}
#endif
	return disk;
}

#endif /* FSRACE_COMPAT_H */
