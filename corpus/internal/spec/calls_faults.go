package spec

import "golang.org/x/sys/unix"

// These mirror FSRACE_PRCTL and FSRACE_FAIL_IO in the guest's abi.h.
const toRuntime, failIO = 0x66737263, 11

// FailAlloc counts the calling thread's allocations from slabs. The kernel reads its number from text.
var FailAlloc = call("fail_alloc", 6, setting("/proc/thread-self/fail-nth",
	record(256, chars(0, text("nth", "1", "1", "2", "2", "3", "3", "4", "4",
		"5", "6", "7", "8", "9", "10", "11", "12", "13", "14", "16", "18", "21", "25", "30", "40", "60"))),
	fixed(16))...)

// Faults are the calls that make a later one fail.
var Faults = []*Syscall{
	FailAlloc,
	// The disks count the requests of every context.
	call("fail_io", 4, sys(unix.SYS_PRCTL, fixed(toRuntime), fixed(failIO),
		oneOf("request", c("READ", 0), c("READ", 0), c("WRITE", 1), c("WRITE", 1), c("WRITE", 1), c("FLUSH", 2)),
		number("nth", 1<<20, 1, 1, 1, 1, 2, 2, 3, 4, 6, 10))),
}
