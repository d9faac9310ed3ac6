// SPDX-License-Identifier: GPL-2.0
/*
 * The device to which a workload prints. A pipe would be code under test, and
 * the serial port takes an interrupt for every few bytes.
 */

#include <linux/fs.h>
#include <linux/spinlock.h>
#include <linux/uio.h>

#include "runtime.h"

static DEFINE_RAW_SPINLOCK(output_lock);

static void append(const char *text, size_t size)
{
	fsrace_mute();
	raw_spin_lock(&output_lock);
	while (size--)
		fsrace_shared->output[fsrace_shared->output_size++ % FSRACE_OUTPUT_SIZE] = *text++;
	raw_spin_unlock(&output_lock);
	fsrace_unmute();
}

static ssize_t write(struct kiocb *iocb, struct iov_iter *from)
{
	size_t written = 0, size;
	char text[256];

	while ((size = copy_from_iter(text, sizeof(text), from))) {
		append(text, size);
		written += size;
	}
	return written ?: iov_iter_count(from) ? -EFAULT : 0;
}

int __init fsrace_add_output(void)
{
	static const struct file_operations operations = { .write_iter = write };

	return register_chrdev(FSRACE_OUTPUT_MAJOR, "fsrace-output", &operations);
}
