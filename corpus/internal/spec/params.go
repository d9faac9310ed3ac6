package spec

import "golang.org/x/sys/unix"

// BufferSize is the executor's scratch memory for each thread.
const BufferSize = 256 << 10

const (
	kib = 1 << 10
	mib = 1 << 20
	// anywhere is past the end of any disk, and within what file systems take for an offset.
	anywhere = 1 << 40
)

// The parameters that many calls have.
var (
	file, dir, anyFD = descriptor(File), descriptor(Dir), descriptor(File | Dir)
	fullFile         = file.filled()
	source           = fullFile.as("source")

	buffer = Param{Kind: Buffer}
	round  = Param{Kind: Round}
	cwd    = fixed(unix.AT_FDCWD)
	null   = fixed(0)
	all    = fixed(-1)

	// Few values, so that threads meet on the same pages and extents.
	count  = number("count", BufferSize, 1, 30, 100, 512, 2000, 4096, 4096, 4096, 5000, 8192, 16384, 20000, 65536)
	offset = number("offset", anywhere, 0, 0, 0, 0, 100, 4096, 4096, 8192, 12000, 65536, mib, 5<<30)
	length = number("length", anywhere, 0, 100, 4096, 4096, 4096, 5000, 8192, 8192, 65536, 65536, mib)

	// For the calls that take only whole blocks.
	wholeCount  = number("count", BufferSize, 4096, 4096, 8192, 16384, 65536).exact()
	wholeOffset = number("offset", anywhere, 0, 0, 0, 4096, 8192, 16384, 65536).exact()

	// Past 16 bits, ext4 splits an id in two. Past 31, quota trees take their longest path.
	owner = number("id", 1<<32-2, 0, 0, 1, 1000, 1000, 70000, 1<<32-2).exact()
	mode  = number("mode", 0o7777, 0o644, 0o755, 0o600, 0o777, 0o2755, 0o4755, 0o1777).octal()

	rwFlags = anyOf("flags", c("RWF_DSYNC", 2), c("RWF_SYNC", 4), c("RWF_NOWAIT", 8), c("RWF_APPEND", 0x10))
)
