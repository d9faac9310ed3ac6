package spec

import "golang.org/x/sys/unix"

var (
	readWrite = c("O_RDWR", 2)
	openFlags = oneOf("flags", readWrite, readWrite, readWrite, readWrite, readWrite, readWrite, readWrite, readWrite,
		c("O_WRONLY", 1), c("O_RDONLY", 0)).or(
		c("O_CREAT", 0o100), c("O_EXCL", 0o200), c("O_TRUNC", 0o1000), c("O_APPEND", 0o2000),
		c("O_SYNC", 0o4010000), c("O_DSYNC", 0o10000), c("O_DIRECT", 0o40000), c("O_NOATIME", 0o1000000))
	statusFlags = anyOf("flags", c("O_APPEND", 0o2000), c("O_NONBLOCK", 0o4000), c("O_DIRECT", 0o40000),
		c("O_NOATIME", 0o1000000))
)

var descriptorCalls = []*Syscall{
	call("open", 24, sys(unix.SYS_OPEN, newPath(File), openFlags, mode)).returns(File).createsIf(unix.O_CREAT),
	call("opendir", 6, sys(unix.SYS_OPEN, oldPath(Dir), fixed(unix.O_DIRECTORY))).returns(Dir),
	call("tmpfile", 3, sys(unix.SYS_OPEN, oldPath(Dir), fixed(unix.O_TMPFILE|unix.O_RDWR), mode)).returns(File),
	call("openat2", 1, sys(unix.SYS_OPENAT2, cwd, oldPath(File), record(24, u64(0, fixed(unix.O_RDWR)),
		u64(16, anyOf("resolve", c("RESOLVE_NO_SYMLINKS", 4), c("RESOLVE_BENEATH", 8), c("RESOLVE_CACHED", 0x20)))),
		fixed(24))).returns(File),
	call("open_by_handle", 2,
		sys(unix.SYS_NAME_TO_HANDLE_AT, cwd, oldPath(File|Dir), record(136, u32(0, fixed(128))).as("handle"), record(8),
			null),
		sys(unix.SYS_OPEN_BY_HANDLE_AT, cwd, within("handle", 0), null).as("file"), closing("file")),
	call("dup", 2, sys(unix.SYS_DUP, file)).returns(File),
	call("close", 7, sys(unix.SYS_CLOSE, anyFD.removed())),
	call("setfl", 1, sys(unix.SYS_FCNTL, file, fixed(unix.F_SETFL), statusFlags)),
	call("set_rw_hint", 1, sys(unix.SYS_FCNTL, file, fixed(unix.F_SET_RW_HINT),
		pointer(number("hint", 5, 0, 2, 3, 5)))),
}

var (
	whence = oneOf("whence", c("SEEK_SET", 0), c("SEEK_CUR", 1), c("SEEK_END", 2), c("SEEK_DATA", 3), c("SEEK_HOLE", 4))
	advice = oneOf("advice", c("POSIX_FADV_NORMAL", 0), c("POSIX_FADV_RANDOM", 1), c("POSIX_FADV_SEQUENTIAL", 2),
		c("POSIX_FADV_WILLNEED", 3), c("POSIX_FADV_DONTNEED", 4), c("POSIX_FADV_NOREUSE", 5))
	fallocateMode = oneOf("mode", none, none, none, c("FALLOC_FL_PUNCH_HOLE", 2), c("FALLOC_FL_ZERO_RANGE", 0x10),
		c("FALLOC_FL_COLLAPSE_RANGE", 8, "ext4", "xfs", "f2fs"),
		c("FALLOC_FL_INSERT_RANGE", 0x20, "ext4", "xfs", "f2fs"),
		c("FALLOC_FL_UNSHARE_RANGE", 0x40, "xfs")).or(c("FALLOC_FL_KEEP_SIZE", 1))

	// A cut within a block takes other paths than one between two.
	newSize = number("length", anywhere, 0, 0, 30, 100, 2000, 4096, 5000, 8192, 12000, 65536, mib)

	twoPieces = record(32, u64(0, buffer), u64(8, count), u64(16, buffer), u64(24, again("count")))
	// A pipe holds this much, so a splice never waits for its reader.
	pipeCount = number("count", 64*kib, 1, 512, 4096, 5000, 16384, 65536)
)

// throughPipe makes a pipe for some steps, with its ends labelled "out" and "in".
func throughPipe(steps ...Step) []Step {
	pipe := []Step{
		sys(unix.SYS_PIPE2, record(8).as("pipe"), fixed(unix.O_NONBLOCK)),
		load(within("pipe", 0), 4).as("out"), load(within("pipe", 4), 4).as("in"),
	}
	return append(append(pipe, steps...), closing("out"), closing("in"))
}

func fallocate(name string, weight int, mode int64) *Syscall {
	return call(name, weight, sys(unix.SYS_FALLOCATE, fullFile, fixed(mode), wholeOffset, wholeCount))
}

// clearing is for the modes that take any range, and zero the parts of blocks at its ends.
func clearing(name string, weight int, mode int64) *Syscall {
	return call(name, weight, sys(unix.SYS_FALLOCATE, fullFile, fixed(mode),
		number("offset", anywhere, 0, 0, 0, 100, 4096, 4096, 8192, 12000, 65536),
		number("count", BufferSize, 100, 4096, 4096, 5000, 8192, 16384, 65536, BufferSize)))
}

func direct(name string, path Param, flags int64, number uint32) *Syscall {
	return call(name, 5, opening("file", path, flags|unix.O_DIRECT),
		sys(number, earlier("file"), buffer, wholeCount, wholeOffset), closing("file"))
}

var dataCalls = []*Syscall{
	call("read", 7, sys(unix.SYS_READ, file, buffer, count)),
	call("write", 20, sys(unix.SYS_WRITE, file, buffer, count)),
	call("pread", 10, sys(unix.SYS_PREAD64, fullFile, buffer, count, offset)),
	call("pwrite", 24, sys(unix.SYS_PWRITE64, file, buffer, count, offset)),
	call("preadv2", 2, sys(unix.SYS_PREADV2, fullFile, twoPieces, fixed(2), offset, null,
		anyOf("flags", c("RWF_NOWAIT", 8)))),
	call("pwritev2", 4, sys(unix.SYS_PWRITEV2, file, twoPieces, fixed(2), offset, null, rwFlags)),
	direct("direct_read", oldPath(File), unix.O_RDONLY, unix.SYS_PREAD64),
	direct("direct_write", oldPath(File), unix.O_WRONLY, unix.SYS_PWRITE64),
	call("lseek", 6, sys(unix.SYS_LSEEK, anyFD, offset, whence)),
	call("sendfile", 6, sys(unix.SYS_SENDFILE, file, fullFile, null, count)),
	call("copy_file_range", 4, sys(unix.SYS_COPY_FILE_RANGE, fullFile, null, file, null, count, null)),
	call("splice_read", 2, throughPipe(sys(unix.SYS_SPLICE, fullFile, pointer(offset), earlier("in"), null, pipeCount,
		null))...),
	call("splice_write", 2, throughPipe(
		sys(unix.SYS_WRITE, earlier("in"), buffer, fixed(64*kib)),
		sys(unix.SYS_SPLICE, earlier("out"), null, file, pointer(offset), pipeCount, null))...),
	call("truncate", 5, sys(unix.SYS_TRUNCATE, oldPath(File), newSize)),
	call("ftruncate", 12, sys(unix.SYS_FTRUNCATE, file, newSize)),
	call("fallocate", 14, sys(unix.SYS_FALLOCATE, file, fallocateMode, offset, length)),
	// These modes fail without the right flags, whole blocks, or data to work on.
	clearing("punch_hole", 4, unix.FALLOC_FL_PUNCH_HOLE|unix.FALLOC_FL_KEEP_SIZE),
	clearing("zero_range", 2, unix.FALLOC_FL_ZERO_RANGE),
	fallocate("collapse_range", 2, unix.FALLOC_FL_COLLAPSE_RANGE),
	fallocate("insert_range", 2, unix.FALLOC_FL_INSERT_RANGE),
	fallocate("unshare_range", 1, unix.FALLOC_FL_UNSHARE_RANGE),
	call("fadvise", 14, sys(unix.SYS_FADVISE64, file, offset, length, advice)),
	call("readahead", 4, sys(unix.SYS_READAHEAD, fullFile, offset, count)),
}

var writebackCalls = []*Syscall{
	call("fsync", 20, sys(unix.SYS_FSYNC, anyFD)),
	call("fdatasync", 6, sys(unix.SYS_FDATASYNC, file)),
	call("sync_file_range", 6, sys(unix.SYS_SYNC_FILE_RANGE, fullFile, offset, length,
		anyOf("flags", c("SYNC_FILE_RANGE_WAIT_BEFORE", 1), c("SYNC_FILE_RANGE_WRITE", 2),
			c("SYNC_FILE_RANGE_WAIT_AFTER", 4)))),
	call("syncfs", 10, sys(unix.SYS_SYNCFS, anyFD)),
	call("sync", 3, sys(unix.SYS_SYNC)),
	// An idle guest's clock jumps, so waiting for the journal's and the flusher's timers costs little.
	call("sleep", 3, sys(unix.SYS_NANOSLEEP,
		record(16, u64(0, number("seconds", 400, 1, 5, 5, 6, 30, 31, 61, 301).exact())))),
	call("usleep", 1, scaled(null, number("microseconds", 999_999, 10, 100, 1000, 20_000), fixed(1000)).as("ns"),
		sys(unix.SYS_NANOSLEEP, record(16, u64(8, earlier("ns"))))),
}
