// SPDX-License-Identifier: GPL-2.0
/* A stock kernel runs one program after another, with no snapshot and no stop between them. */

#include <linux/delay.h>

#include "runtime.h"

static void await_program(void __user *program)
{
	smp_store_release(&fsrace_shared->status, FSRACE_READY);
	while (!smp_load_acquire(&fsrace_shared->go))
		usleep_range(100, 200);
	fsrace_begin_run(program);
	smp_store_release(&fsrace_shared->go, 0);
}

/* Task context only. Returns whether the call was meant for us. */
bool fsrace_prctl(int option, unsigned long request, unsigned long a, unsigned long b)
{
	if (option != FSRACE_PRCTL)
		return false;
	if (request == FSRACE_AWAIT_PROGRAM)
		await_program((void __user *)a);
	else if (request == FSRACE_DROP_WRITES)
		WRITE_ONCE(fsrace_dropping_writes, a);
	else if (request == FSRACE_FAIL_IO)
		fsrace_fail_io(a, b);
	else if (request == FSRACE_FINISH && a) /* the disk may still be in use */
		fsrace_stop(FSRACE_DONE);
	return true;
}
