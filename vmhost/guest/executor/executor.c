// SPDX-License-Identifier: GPL-2.0
/*
 * The guest's init. It mounts a file system, runs one program on it, and
 * unmounts it. It knows system calls only as numbers, and holds no policy.
 *
 * It uses no C library, so that it makes no system call but those written here.
 */

#include <asm/unistd.h>
#include <linux/futex.h>
#include <linux/mman.h>
#include <linux/prctl.h>
#include <linux/sched.h>

#include "../runtime/abi.h"

#define MOUNT_POINT	"/mnt"
#define STACK_SIZE	(16 << 10)

/* The first processor is left to this thread and to the kernel's own. */
#define PROGRAM_CPUS	3

struct thread {
	char buffer[FSRACE_BUFFER_SIZE];
	char stack[STACK_SIZE];
	int parked;
	int start;
	int finished;
} __attribute__((aligned(4096)));

static struct fsrace_program program;
static struct thread threads[FSRACE_MAX_THREADS];
static long results[FSRACE_MAX_INSTRUCTIONS];
static int done[FSRACE_MAX_INSTRUCTIONS];

static long syscall6(long number, const long args[6])
{
	register long r10 asm("r10") = args[3], r8 asm("r8") = args[4], r9 asm("r9") = args[5];

	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
		     : "rcx", "r11", "memory");
	return number;
}

#define SYSCALL(name, ...) syscall6(__NR_##name, (const long[6]){ __VA_ARGS__ })

static void request(enum fsrace_request what, long a, long b)
{
	SYSCALL(prctl, FSRACE_PRCTL, what, a, b);
}

/* When init exits the kernel panics, and prints the exit code: here, the errno. */
static void must(long result)
{
	if (result < 0)
		SYSCALL(exit_group, -result);
}

/* The checker is told of these two, or it would not know what they order. */
static void signal(int *flag)
{
	request(FSRACE_SIGNAL, (long)flag, 0);
	__atomic_store_n(flag, 1, __ATOMIC_RELEASE);
	SYSCALL(futex, (long)flag, FUTEX_WAKE_PRIVATE, FSRACE_MAX_THREADS);
}

static void await(int *flag)
{
	while (!__atomic_load_n(flag, __ATOMIC_ACQUIRE))
		SYSCALL(futex, (long)flag, FUTEX_WAIT_PRIVATE, 0);
	request(FSRACE_SIGNALLED, (long)flag, 0);
}

static void pin(int cpu)
{
	unsigned long mask = 1UL << cpu;

	must(SYSCALL(sched_setaffinity, 0, sizeof(mask), (long)&mask));
}

static long evaluate(struct fsrace_operand operand, struct thread *self)
{
	switch (operand.kind) {
	case FSRACE_RESULT:
		/* A negative errno could be taken for AT_FDCWD. */
		return results[operand.value] < 0 ? -1 : results[operand.value];
	case FSRACE_DATA:
		return (long)&program.data[operand.value];
	case FSRACE_BUFFER:
		return (long)self->buffer;
	default:
		return operand.value;
	}
}

static void execute(__u32 index, struct thread *self)
{
	const struct fsrace_instruction *instruction = &program.instructions[index];
	long args[6];

	for (__u32 i = 0; i < instruction->nr_after; i++)
		await(&done[instruction->after[i]]);
	for (int i = 0; i < 6; i++)
		args[i] = evaluate(instruction->operands[i], self);
	request(FSRACE_ENTER_SYSCALL, index, 0);
	results[index] = syscall6(instruction->syscall, args);
	request(FSRACE_LEAVE_SYSCALL, index, results[index]);
	signal(&done[index]);
}

static void run_thread(struct thread *self)
{
	__u32 number = self - threads;
	char name[] = { 't', 'h', 'r', 'e', 'a', 'd', ' ', '1' + number, 0 };
	int never = 0;

	must(SYSCALL(prctl, PR_SET_NAME, (long)name));
	pin(1 + number % PROGRAM_CPUS);
	/* Not zeros, which a file system might store as a hole. */
	for (int i = 0; i < FSRACE_BUFFER_SIZE; i++)
		self->buffer[i] = 'a' + number;
	signal(&self->parked);

	await(&self->start);
	for (__u32 i = 0; i < program.nr_instructions; i++) {
		if (program.instructions[i].thread == number)
			execute(i, self);
	}
	signal(&self->finished);
	await(&never);
}

static void spawn(struct thread *thread)
{
	long flags = CLONE_VM | CLONE_FS | CLONE_FILES | CLONE_SIGHAND | CLONE_THREAD;
	long result = __NR_clone;

	/* The child has a new stack, so it must not come back into this function. */
	asm volatile("syscall; test %%rax, %%rax; jnz 1f; mov %[thread], %%rdi; call *%[run]; 1:"
		     : "+a"(result)
		     : "D"(flags), "S"(thread->stack + STACK_SIZE), [thread] "r"(thread), [run] "r"(run_thread)
		     : "rcx", "r11", "memory");
	must(result);
	await(&thread->parked);
}

/* All that runs have in common is done once, before the snapshot. */
static void prepare(void)
{
	struct { long seconds, nanoseconds; } settle = { 10, 0 };

	must(SYSCALL(mount, (long)"devtmpfs", (long)"/dev", (long)"devtmpfs"));
	must(SYSCALL(mount, (long)"proc", (long)"/proc", (long)"proc"));
	must(SYSCALL(mlockall, MCL_CURRENT));
	for (int i = 0; i < FSRACE_MAX_THREADS; i++)
		spawn(&threads[i]);
	pin(0);
	/* Let the boot's leftover work and RCU callbacks end, outside every trace. */
	SYSCALL(nanosleep, (long)&settle);
}

static int has_work(__u32 thread)
{
	for (__u32 i = 0; i < program.nr_instructions; i++) {
		if (program.instructions[i].thread == thread)
			return 1;
	}
	return 0;
}

static void run_program(void)
{
	for (int i = 0; i < FSRACE_MAX_THREADS; i++) {
		if (has_work(i))
			signal(&threads[i].start);
	}
	for (int i = 0; i < FSRACE_MAX_THREADS; i++) {
		if (has_work(i))
			await(&threads[i].finished);
	}
}

static long mount(void)
{
	long result;

	request(FSRACE_ENTER_SYSCALL, FSRACE_MOUNT, 0);
	result = SYSCALL(mount, (long)"/dev/fsrace", (long)MOUNT_POINT, (long)program.fs, 0,
			 (long)program.mount_options);
	if (!result)
		result = SYSCALL(chdir, (long)MOUNT_POINT);
	request(FSRACE_LEAVE_SYSCALL, FSRACE_MOUNT, result);
	return result;
}

static void unmount(void)
{
	request(FSRACE_ENTER_SYSCALL, FSRACE_UNMOUNT, 0);
	SYSCALL(close_range, 3, ~0U);
	SYSCALL(chdir, (long)"/");
	request(FSRACE_LEAVE_SYSCALL, FSRACE_UNMOUNT, SYSCALL(umount2, (long)MOUNT_POINT));
}

__attribute__((force_align_arg_pointer)) void _start(void)
{
	prepare();
	request(FSRACE_AWAIT_PROGRAM, (long)&program, 0);
	if (!mount()) {
		run_program();
		unmount();
	}
	request(FSRACE_FINISH, 0, 0);
}
