// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/fsrace: a disk in the shared memory. Unlike brd it completes I/O in an
 * interrupt, as hardware does, so that races with completion handlers can happen.
 */

#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/hrtimer.h>

#include "runtime.h"

/* About what a fast NVMe device takes. */
#define LATENCY_NS 20000

/* As after a power cut. The file system is not told. */
bool fsrace_dropping_writes;

static struct gendisk *disk;
static struct bio_list in_flight;
static DEFINE_RAW_SPINLOCK(in_flight_lock);
static struct hrtimer interrupt;

static void transfer(void *memory, u64 offset, size_t size, bool write)
{
	u8 *present = &fsrace_shared->disk_present[offset >> PAGE_SHIFT];
	void *stored = (void *)fsrace_shared + FSRACE_DISK_OFFSET + offset;

	if (write) {
		if (!*present && size < PAGE_SIZE)
			memset(PTR_ALIGN_DOWN(stored, PAGE_SIZE), 0, PAGE_SIZE);
		*present = 1;
		memcpy(stored, memory, size);
	} else if (*present) {
		memcpy(memory, stored, size);
	} else {
		memset(memory, 0, size);
	}
}

static void transfer_bio(struct bio *bio)
{
	struct bvec_iter iter;
	struct bio_vec vec;

	bio_for_each_segment(vec, bio, iter) {
		u64 offset = (u64)iter.bi_sector << SECTOR_SHIFT;

		for (size_t done = 0, size; done < vec.bv_len; done += size) {
			size = min(vec.bv_len - done, PAGE_SIZE - offset_in_page(offset + done));
			transfer(bvec_virt(&vec) + done, offset + done, size, op_is_write(bio_op(bio)));
		}
	}
}

/* A discard is a hint, so a page that it covers only in part may stay. */
static void discard(struct bio *bio)
{
	u64 first = DIV_ROUND_UP(bio->bi_iter.bi_sector, PAGE_SECTORS);

	for (u64 page = first; page < bio_end_sector(bio) / PAGE_SECTORS; page++)
		fsrace_shared->disk_present[page] = 0;
}

static void perform(struct bio *bio)
{
	if (op_is_write(bio_op(bio)) && READ_ONCE(fsrace_dropping_writes))
		return;
	if (bio_op(bio) == REQ_OP_DISCARD)
		discard(bio);
	else
		transfer_bio(bio);
}

static void submit(struct bio *bio)
{
	struct fsrace_context *ctx = fsrace_current();
	unsigned long flags;

	fsrace_release(FSRACE_IO, bio);
	ctx->muted++;
	raw_spin_lock_irqsave(&in_flight_lock, flags);
	perform(bio);
	if (bio_list_empty(&in_flight))
		hrtimer_start(&interrupt, LATENCY_NS, HRTIMER_MODE_REL_HARD);
	bio_list_add(&in_flight, bio);
	raw_spin_unlock_irqrestore(&in_flight_lock, flags);
	ctx->muted--;
}

static enum hrtimer_restart complete_in_flight(struct hrtimer *timer)
{
	struct bio *bio, *next;

	raw_spin_lock(&in_flight_lock);
	bio = bio_list_get(&in_flight);
	raw_spin_unlock(&in_flight_lock);
	for (; bio; bio = next) {
		next = bio->bi_next;
		bio->bi_next = NULL;
		FSRACE_CALLBACK(FSRACE_IO, bio, bio->bi_end_io, bio_endio(bio));
	}
	return HRTIMER_NORESTART;
}

static const struct block_device_operations operations = {
	.owner = THIS_MODULE,
	.submit_bio = submit,
};

int __init fsrace_add_disk(void)
{
	/* It claims a write cache, so that file systems flush and order as they do on hardware. */
	struct queue_limits limits = {
		.physical_block_size = PAGE_SIZE,
		.discard_granularity = PAGE_SIZE,
		.max_hw_discard_sectors = UINT_MAX >> SECTOR_SHIFT,
		.features = BLK_FEAT_WRITE_CACHE | BLK_FEAT_FUA | BLK_FEAT_NOWAIT,
	};

	hrtimer_init(&interrupt, CLOCK_MONOTONIC, HRTIMER_MODE_REL_HARD);
	interrupt.function = complete_in_flight;
	disk = blk_alloc_disk(&limits, NUMA_NO_NODE);
	if (IS_ERR(disk))
		return PTR_ERR(disk);
	disk->fops = &operations;
	disk->flags |= GENHD_FL_NO_PART;
	strscpy(disk->disk_name, "fsrace");
	return add_disk(disk);
}

/* One snapshot serves every image, so the disk learns its size as a run starts. */
void fsrace_size_disk(void)
{
	u32 pages = min_t(u32, fsrace_shared->disk_pages, FSRACE_DISK_PAGES);

	set_capacity(disk, (sector_t)pages << PAGE_SECTORS_SHIFT);
}
