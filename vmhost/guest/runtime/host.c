// SPDX-License-Identifier: GPL-2.0
/* Finding the host, and telling it of a run's end or a crash. */

#include <linux/console.h>
#include <linux/io.h>
#include <linux/kmsg_dump.h>
#include <linux/pci.h>
#include <linux/uaccess.h>
#include <asm/apic.h>

#include "compat.h"
#include "runtime.h"

#define IVSHMEM_VENDOR	0x1af4
#define IVSHMEM_DEVICE	0x1110
#define IVSHMEM_BAR	2
#define PVPANIC_PORT	0x505

struct fsrace_shared *fsrace_shared;
phys_addr_t fsrace_shared_start;
enum fsrace_detail fsrace_tracing;

/* QEMU pauses soon after a write to the pvpanic port, and tells the host. */
void fsrace_pause(void)
{
	outb(1, PVPANIC_PORT);
}

void __noreturn fsrace_stop(enum fsrace_status status)
{
	WRITE_ONCE(fsrace_tracing, FSRACE_NOTHING);
	/* What an NMI printed, or what awaits the console's thread, is not on the console yet. */
	compat_print_directly();
	console_flush_on_panic(CONSOLE_FLUSH_PENDING);
	if (fsrace_shared)
		smp_store_release(&fsrace_shared->status, status);
	local_irq_disable();
	fsrace_pause();
	for (;;)
		halt();
}

/* Takes in what the host has laid out. */
void fsrace_begin_run(void __user *program)
{
	const struct fsrace_program *from = &fsrace_shared->program;

	WRITE_ONCE(fsrace_shared->status, FSRACE_RUNNING);
	if (copy_to_user(program, from, offsetof(typeof(*from), instructions[from->nr_instructions])) ||
	    copy_to_user(program + offsetof(typeof(*from), data), from->data, from->data_size))
		panic("fsrace: the executor has no room for its program");
	fsrace_size_disks();
	fsrace_feed_watchdog();
}

/* Dumpers run late in a panic. */
static void crashed(struct kmsg_dumper *dumper, compat_dump_detail detail)
{
	fsrace_stop(FSRACE_CRASHED);
}

static struct kmsg_dumper crash_dumper = { .dump = crashed, .max_reason = KMSG_DUMP_PANIC };

/* QEMU's APIC timer runs at 1 GHz. Measuring that would be most of an emulated boot. */
static int __init skip_apic_calibration(char *unused)
{
	lapic_timer_period = NSEC_PER_SEC / HZ;
	return 0;
}
early_param("fsrace_emulated", skip_apic_calibration);

static int __init find_host(void)
{
	struct pci_dev *dev = pci_get_device(IVSHMEM_VENDOR, IVSHMEM_DEVICE, NULL);

	kmsg_dump_register(&crash_dumper);
	if (!dev || pci_enable_device(dev))
		panic("fsrace: no ivshmem device");
	fsrace_shared_start = pci_resource_start(dev, IVSHMEM_BAR);
	fsrace_shared = memremap(fsrace_shared_start, pci_resource_len(dev, IVSHMEM_BAR), MEMREMAP_WB);
	if (!fsrace_shared || fsrace_add_disks() || fsrace_add_output())
		panic("fsrace: cannot set up the shared memory");
	return 0;
}
late_initcall(find_host);
