// SPDX-License-Identifier: GPL-2.0
/*
 * /dev/fsrace: a disk in the shared memory. Unlike brd it completes I/O in an
 * interrupt, as hardware does, so that races with completion handlers can happen.
 * /dev/fsrace-scratch is a second one, which only a workload's guest has room for.
 */

#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/hrtimer.h>

#include "compat.h"
#include "runtime.h"

/* About what a fast NVMe device takes. */
#define LATENCY_US 20

/* As after a power cut. The file system is not told. */
bool fsrace_dropping_writes;

struct disk {
	struct gendisk *gendisk;
	u8 *present;
	void *pages;
};

static struct disk test, scratch;
static struct bio_list in_flight;
static DEFINE_RAW_SPINLOCK(in_flight_lock);
static struct hrtimer interrupt;

static void transfer(const struct disk *disk, void *memory, u64 offset, size_t size, bool write)
{
	u8 *present = &disk->present[offset >> PAGE_SHIFT];
	void *stored = disk->pages + offset;
	int blank = *present == FSRACE_POISONED ? FSRACE_POISON : 0;

	if (write) {
		if (*present != FSRACE_PRESENT && size < PAGE_SIZE)
			memset(PTR_ALIGN_DOWN(stored, PAGE_SIZE), blank, PAGE_SIZE);
		*present = FSRACE_PRESENT;
		memcpy(stored, memory, size);
	} else if (*present == FSRACE_PRESENT) {
		memcpy(memory, stored, size);
	} else {
		memset(memory, blank, size);
	}
}

static void transfer_bio(const struct disk *disk, struct bio *bio)
{
	struct bvec_iter iter;
	struct bio_vec vec;

	bio_for_each_segment(vec, bio, iter) {
		u64 offset = (u64)iter.bi_sector << SECTOR_SHIFT;

		for (size_t done = 0, size; done < vec.bv_len; done += size) {
			size = min(vec.bv_len - done, PAGE_SIZE - offset_in_page(offset + done));
			transfer(disk, bvec_virt(&vec) + done, offset + done, size, op_is_write(bio_op(bio)));
		}
	}
}

/* A discard is a hint, so a page that it covers only in part may stay. */
static void discard(const struct disk *disk, struct bio *bio)
{
	u64 first = DIV_ROUND_UP(bio->bi_iter.bi_sector, PAGE_SECTORS);

	for (u64 page = first; page < bio_end_sector(bio) / PAGE_SECTORS; page++)
		disk->present[page] = FSRACE_POISONED;
}

/* A request's flush comes before its data. */
static void log_change(const struct disk *disk, struct bio *bio)
{
	__maybe_unused u64 offset = (u64)bio->bi_iter.bi_sector << SECTOR_SHIFT;

	if (bio->bi_opf & REQ_PREFLUSH)
		fsrace_log_disk(FSRACE_FLUSHED, 0, 0, NULL, 0);
	if (bio_op(bio) == REQ_OP_DISCARD)
		fsrace_log_disk(FSRACE_DISCARDED, bio_sectors(bio), offset, NULL, 0);
	else if (bio_sectors(bio))
		fsrace_log_disk(FSRACE_WRITTEN, !!(bio->bi_opf & REQ_FUA), offset, disk->pages + offset,
				bio->bi_iter.bi_size);
}

static void perform(struct bio *bio)
{
	const struct disk *disk = bio->bi_bdev->bd_disk->private_data;

	if (op_is_write(bio_op(bio)) && READ_ONCE(fsrace_dropping_writes))
		return;
	if (bio_op(bio) == REQ_OP_DISCARD)
		discard(disk, bio);
	else
		transfer_bio(disk, bio);
	if (op_is_write(bio_op(bio)))
		log_change(disk, bio);
}

static void submit(struct bio *bio)
{
	unsigned long flags;

	fsrace_release(FSRACE_IO, bio);
	fsrace_mute();
	raw_spin_lock_irqsave(&in_flight_lock, flags);
	perform(bio);
	if (bio_list_empty(&in_flight))
		hrtimer_start(&interrupt, (fsrace_shared->disk_latency_us ?: LATENCY_US) * NSEC_PER_USEC,
			      HRTIMER_MODE_REL_HARD);
	bio_list_add(&in_flight, bio);
	raw_spin_unlock_irqrestore(&in_flight_lock, flags);
	fsrace_unmute();
}

static enum hrtimer_restart complete_in_flight(struct hrtimer *timer)
{
	struct bio *bio, *next;

	raw_spin_lock(&in_flight_lock);
	bio = bio_list_get(&in_flight);
	fsrace_log_disk(FSRACE_COMPLETED, 0, 0, NULL, 0);
	raw_spin_unlock(&in_flight_lock);
	for (; bio; bio = next) {
		next = bio->bi_next;
		bio->bi_next = NULL;
		FSRACE_CALLBACK(FSRACE_IO, bio, bio->bi_end_io, bio_endio(bio));
	}
	return HRTIMER_NORESTART;
}

bool fsrace_disks_are_busy(void)
{
	return !bio_list_empty(&in_flight);
}

static const struct block_device_operations operations = {
	.owner = THIS_MODULE,
	.submit_bio = submit,
};

static int __init add(struct disk *disk, const char *name, u8 *present, size_t offset)
{
	*disk = (struct disk){ compat_alloc_disk(), present, (void *)fsrace_shared + offset };
	if (IS_ERR_OR_NULL(disk->gendisk))
		return -ENOMEM;
	disk->gendisk->fops = &operations;
	disk->gendisk->flags |= GENHD_FL_NO_PART;
	disk->gendisk->private_data = disk;
	strscpy(disk->gendisk->disk_name, name, DISK_NAME_LEN);
	return add_disk(disk->gendisk);
}

int __init fsrace_add_disks(void)
{
	compat_hrtimer_setup(&interrupt, complete_in_flight, HRTIMER_MODE_REL_HARD);
	return add(&test, "fsrace", fsrace_shared->disk_present, FSRACE_DISK_OFFSET) ?:
	       add(&scratch, "fsrace-scratch", fsrace_shared->scratch_present, FSRACE_SCRATCH_OFFSET);
}

static void resize(struct disk *disk, u32 pages)
{
	set_capacity(disk->gendisk, (sector_t)min_t(u32, pages, FSRACE_DISK_PAGES) << PAGE_SECTORS_SHIFT);
}

/* One snapshot serves every image, so the disks learn their sizes as a run starts. */
void fsrace_size_disks(void)
{
	resize(&test, fsrace_shared->disk_pages);
	resize(&scratch, fsrace_shared->scratch_pages);
}

/* For the planted cases. */
struct block_device *fsrace_disk(void)
{
	return test.gendisk->part0;
}
