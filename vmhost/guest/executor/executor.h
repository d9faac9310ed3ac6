/* SPDX-License-Identifier: GPL-2.0 */
#ifndef FSRACE_EXECUTOR_H
#define FSRACE_EXECUTOR_H

#include <asm/unistd.h>

#include "../runtime/abi.h"

/* One thread's memory for its calls. Direct I/O needs the buffer to start a page. */
struct scratch {
	char buffer[FSRACE_BUFFER_SIZE];
	char frame[FSRACE_FRAME_SIZE];
};

static inline long syscall6(long number, const long args[6])
{
	register long r10 asm("r10") = args[3], r8 asm("r8") = args[4], r9 asm("r9") = args[5];

	asm volatile("syscall"
		     : "+a"(number)
		     : "D"(args[0]), "S"(args[1]), "d"(args[2]), "r"(r10), "r"(r8), "r"(r9)
		     : "rcx", "r11", "memory");
	return number;
}

#define SYSCALL(name, ...) syscall6(__NR_##name, (const long[6]){ __VA_ARGS__ })

/* executor.c */
extern struct fsrace_program program;
extern long results[FSRACE_MAX_INSTRUCTIONS];

/* interpret.c */
extern int power_cut_wanted;
long catch_faults(void);
long interpret(const struct fsrace_instruction *first, struct scratch *scratch);

/* workload.c */
long prepare_workload(void);
long run_workload(void);

#endif /* FSRACE_EXECUTOR_H */
