package spec

import "golang.org/x/sys/unix"

// All mappings have one size, so that no access strays from one into the next.
const window = 128 * kib

var (
	mapping     = descriptor(Mapping).as("map")
	mappedStart = number("start", window/2, 0, 0, 0, 100, 4096, 8192, 12000)
	mappedCount = number("count", window/2, 1, 1, 100, 4096, 5000, 16384)
	mappedAt    = add(mapping, mappedStart).as("at")
	shared      = c("MAP_SHARED", 1)
	writable    = c("PROT_WRITE", 2)
)

var mappingCalls = []*Syscall{
	call("mmap", 4, sys(unix.SYS_MMAP, null, fixed(window), fixed(unix.PROT_READ|unix.PROT_WRITE),
		oneOf("flags", shared, shared, shared, c("MAP_PRIVATE", 2)).or(c("MAP_LOCKED", 0x2000),
			c("MAP_POPULATE", 0x8000)),
		fullFile, number("offset", anywhere, 0, 0, 0, 4096).exact())).returns(Mapping),
	// A fault that ends in SIGBUS or SIGSEGV fails the call with EFAULT.
	call("load", 4, mappedAt, move(buffer, earlier("at"), mappedCount)),
	call("store", 8, mappedAt, move(earlier("at"), buffer, mappedCount)),
	call("pread_mapped", 1, mappedAt, sys(unix.SYS_PREAD64, fullFile, earlier("at"), mappedCount, offset)),
	call("pwrite_mapped", 2, mappedAt, sys(unix.SYS_PWRITE64, file, earlier("at"), mappedCount, offset)),
	call("msync", 3, sys(unix.SYS_MSYNC, mapping, fixed(window),
		oneOf("flags", c("MS_SYNC", 4), c("MS_SYNC", 4), c("MS_ASYNC", 1)))).follows("store"),
	call("madvise", 3, sys(unix.SYS_MADVISE, mapping, number("count", window, 4096, 16384, window), oneOf("advice",
		c("MADV_RANDOM", 1), c("MADV_SEQUENTIAL", 2), c("MADV_WILLNEED", 3), c("MADV_DONTNEED", 4), c("MADV_REMOVE", 9),
		c("MADV_HUGEPAGE", 14), c("MADV_COLD", 20), c("MADV_PAGEOUT", 21), c("MADV_POPULATE_READ", 22),
		c("MADV_POPULATE_WRITE", 23)))),
	call("mprotect", 1, sys(unix.SYS_MPROTECT, mapping, fixed(window),
		oneOf("protection", writable, c("PROT_READ", 1)))),
	call("mincore", 1, sys(unix.SYS_MINCORE, mapping, fixed(window), buffer)),
	call("munmap", 2, sys(unix.SYS_MUNMAP, mapping.removed(), fixed(window))),
}
