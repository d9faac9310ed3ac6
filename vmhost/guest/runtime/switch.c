// SPDX-License-Identifier: GPL-2.0
/*
 * The device with which a harness leaves its set-up out of the trace. Its run begins untraced, and is traced while
 * the device is open. That holds only once: the host could not follow locks and objects across a gap.
 */

#include <linux/delay.h>
#include <linux/fs.h>

#include "runtime.h"

/* In this time the work and the callbacks that are under way come to an end. */
#define SETTLE_MS 100

static int begin_trace(struct inode *inode, struct file *file)
{
	static atomic_t used;

	if (!fsrace_shared->untraced || atomic_xchg(&used, 1))
		return -EBUSY;
	msleep(SETTLE_MS);
	fsrace_feed_watchdog();
	fsrace_trace(FSRACE_EVERYTHING);
	return 0;
}

static int end_trace(struct inode *inode, struct file *file)
{
	fsrace_trace(FSRACE_NOTHING);
	fsrace_feed_watchdog();
	return 0;
}

static int __init add_switch(void)
{
	static const struct file_operations operations = { .open = begin_trace, .release = end_trace };

	return register_chrdev(FSRACE_TRACE_MAJOR, "fsrace-trace", &operations);
}
late_initcall(add_switch);
