package spec

import "golang.org/x/sys/unix"

// Window is the size of all mappings, so that no access strays from one into the next.
const Window = 128 * kib

var (
	mapping     = descriptor(Mapping).as("map")
	mappedStart = number("start", Window/2, 0, 0, 0, 100, 4096, 8192, 12000)
	mappedCount = number("count", Window/2, 1, 1, 100, 4096, 5000, 16384)
	mappedAt    = add(mapping, mappedStart).as("at")
	shared      = c("MAP_SHARED", 1)
	writable    = c("PROT_WRITE", 2)
)

var mappingCalls = []*Syscall{
	call("mmap", 4, sys(unix.SYS_MMAP, null, fixed(Window), fixed(unix.PROT_READ|unix.PROT_WRITE),
		oneOf("flags", shared, shared, shared, c("MAP_PRIVATE", 2)).or(c("MAP_LOCKED", 0x2000),
			c("MAP_POPULATE", 0x8000)),
		fullFile, number("offset", anywhere, 0, 0, 0, 4096).exact())).returns(Mapping),
	// A fault that ends in SIGBUS or SIGSEGV fails the call with EFAULT.
	call("load", 4, mappedAt, move(buffer, earlier("at"), mappedCount)),
	call("store", 8, mappedAt, move(earlier("at"), buffer, mappedCount)),
	call("pread_mapped", 1, mappedAt, sys(unix.SYS_PREAD64, fullFile, earlier("at"), mappedCount, offset)),
	call("pwrite_mapped", 2, mappedAt, sys(unix.SYS_PWRITE64, file, earlier("at"), mappedCount, offset)),
	call("msync", 3, sys(unix.SYS_MSYNC, mapping, fixed(Window),
		oneOf("flags", c("MS_SYNC", 4), c("MS_SYNC", 4), c("MS_ASYNC", 1)))).follows("store"),
	call("madvise", 3, sys(unix.SYS_MADVISE, mapping, number("count", Window, 4096, 16384, Window), oneOf("advice",
		c("MADV_RANDOM", 1), c("MADV_SEQUENTIAL", 2), c("MADV_WILLNEED", 3), c("MADV_DONTNEED", 4), c("MADV_REMOVE", 9),
		c("MADV_HUGEPAGE", 14), c("MADV_COLD", 20), c("MADV_PAGEOUT", 21), c("MADV_POPULATE_READ", 22),
		c("MADV_POPULATE_WRITE", 23)))),
	call("mprotect", 1, sys(unix.SYS_MPROTECT, mapping, fixed(Window),
		oneOf("protection", writable, c("PROT_READ", 1)))),
	call("mincore", 1, sys(unix.SYS_MINCORE, mapping, fixed(Window), buffer)),
	call("munmap", 2, sys(unix.SYS_MUNMAP, mapping.removed(), fixed(Window))),
}

var memoryCalls = []*Syscall{
	// This has the file systems migrate their folios.
	call("compact_memory", 1, setting("/proc/sys/vm/compact_memory", literal("1"), fixed(1))...),
	// A file's first 16 pages become swap space for a while. Its name in /proc holds through a rename.
	call("swap_file", 2, sys(unix.SYS_FCNTL, file.on("aged/in-place"), fixed(unix.F_DUPFD), fixed(1000)).as("file"),
		move(record(24).as("name"), literal("/proc/self/fd/"), fixed(14)), digits(within("name", 14), earlier("file")),
		sys(unix.SYS_PWRITE64, earlier("file"), buffer, fixed(64*kib), null),
		sys(unix.SYS_PWRITE64, earlier("file"), record(16, u32(0, fixed(1)), u32(4, fixed(15))), fixed(16), fixed(1024)),
		sys(unix.SYS_PWRITE64, earlier("file"), literal("SWAPSPACE2"), fixed(10), fixed(4086)),
		sys(unix.SYS_SWAPON, within("name", 0), null), linger, sys(unix.SYS_SWAPOFF, within("name", 0)), closing("file")),
}
