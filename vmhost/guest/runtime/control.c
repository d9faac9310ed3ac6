// SPDX-License-Identifier: GPL-2.0
/* The life of a run: finding the host, serving the executor, and stopping. */

#include <linux/console.h>
#include <linux/debug_locks.h>
#include <linux/delay.h>
#include <linux/io.h>
#include <linux/kcsan.h>
#include <linux/kmsg_dump.h>
#include <linux/pci.h>
#include <linux/sched/debug.h>
#include <linux/timer.h>
#include <linux/uaccess.h>
#include <asm/apic.h>

#include "runtime.h"

#define IVSHMEM_VENDOR	0x1af4
#define IVSHMEM_DEVICE	0x1110
#define IVSHMEM_BAR	2
#define PVPANIC_PORT	0x505

/* Guest time in which no call returns. It is longer than all the holds of one run. */
#define HANG_SECONDS	600

struct fsrace_shared *fsrace_shared;
bool fsrace_tracing;

/* QEMU pauses soon after a write to the pvpanic port, and tells the host. */
static void __noreturn stop(enum fsrace_status status)
{
	WRITE_ONCE(fsrace_tracing, false);
	if (fsrace_shared)
		smp_store_release(&fsrace_shared->status, status);
	local_irq_disable();
	outb(1, PVPANIC_PORT);
	for (;;)
		halt();
}

static void hung(struct timer_list *timer)
{
	WRITE_ONCE(fsrace_tracing, false);
	console_verbose();
	pr_emerg("fsrace: the program hangs\n");
	show_state_filter(TASK_UNINTERRUPTIBLE);
	stop(FSRACE_HUNG);
}

static DEFINE_TIMER(watchdog, hung);

static void feed_watchdog(void)
{
	fsrace_current()->muted++;
	mod_timer(&watchdog, jiffies + HANG_SECONDS * HZ);
	fsrace_current()->muted--;
}

/* Dumpers run late in a panic. What an NMI printed is not on the console yet. */
static void crashed(struct kmsg_dumper *dumper, struct kmsg_dump_detail *detail)
{
	console_flush_on_panic(CONSOLE_FLUSH_PENDING);
	stop(FSRACE_CRASHED);
}

static struct kmsg_dumper crash_dumper = { .dump = crashed, .max_reason = KMSG_DUMP_PANIC };

/*
 * The host takes its snapshot while this spins. A stop by pvpanic would come at
 * no fixed instruction, and could leave a timer due, after which runs diverge.
 */
static void await_program(void __user *program)
{
	smp_store_release(&fsrace_shared->status, FSRACE_READY);
	while (!smp_load_acquire(&fsrace_shared->go))
		cpu_relax();
	WRITE_ONCE(fsrace_shared->status, FSRACE_RUNNING);
	if (copy_to_user(program, &fsrace_shared->program, sizeof(fsrace_shared->program)))
		panic("fsrace: the executor has no room for its program");
	fsrace_size_disk();
	feed_watchdog();
	smp_store_release(&fsrace_tracing, true);
}

/* Another processor may have claimed a slot and not filled it yet. */
static void __noreturn finish(void)
{
	WRITE_ONCE(fsrace_tracing, false);
	kick_all_cpus_sync();
	stop(FSRACE_DONE);
}

/* In the midst of a program, a task may also have been preempted between the two. */
static void __noreturn finish_early(void)
{
	WRITE_ONCE(fsrace_tracing, false);
	msleep(10);
	finish();
}

/* Task context only. Returns whether the call was meant for the runtime. */
bool fsrace_prctl(int option, unsigned long request, unsigned long a, unsigned long b)
{
	if (option != FSRACE_PRCTL)
		return false;
	switch (request) {
	case FSRACE_AWAIT_PROGRAM:
		await_program((void __user *)a);
		break;
	case FSRACE_ENTER_SYSCALL:
		fsrace_record(FSRACE_SYSCALL, 0, NULL, a, 0);
		break;
	case FSRACE_LEAVE_SYSCALL:
		fsrace_record(FSRACE_RETURN, 0, (void *)b, a, 0);
		if (READ_ONCE(fsrace_shared->nr_records) > READ_ONCE(fsrace_enough_records))
			finish_early();
		feed_watchdog();
		break;
	case FSRACE_SIGNAL:
		fsrace_release(FSRACE_PROGRAM, (void *)a);
		break;
	case FSRACE_SIGNALLED:
		fsrace_acquire(FSRACE_PROGRAM, (void *)a);
		break;
	case FSRACE_DROP_WRITES:
		WRITE_ONCE(fsrace_dropping_writes, a);
		break;
	case FSRACE_FINISH:
		finish();
	}
	return true;
}

/* Only lockdep's annotations are of use here, and not its costly bookkeeping. */
void __init kcsan_init(void)
{
	debug_locks = 0;
}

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
	fsrace_shared = memremap(pci_resource_start(dev, IVSHMEM_BAR),
				 pci_resource_len(dev, IVSHMEM_BAR), MEMREMAP_WB);
	if (!fsrace_shared || fsrace_add_disk())
		panic("fsrace: cannot set up the shared memory");
	return 0;
}
late_initcall(find_host);
