package spec

const f2fs = 0xf5

var f2fsCalls = []*Syscall{
	call("f2fs_start_atomic", 2, ioctl(file, io(f2fs, 1), null)),
	call("f2fs_commit_atomic", 2, ioctl(fullFile, io(f2fs, 2), null)).follows("f2fs_start_atomic"),
	call("f2fs_abort_atomic", 1, ioctl(fullFile, io(f2fs, 5), null)).follows("f2fs_start_atomic"),
	call("f2fs_gc", 3, ioctl(anyFD, iow(f2fs, 6, 4), pointer(number("sync", 1, 0, 1)))),
	// It collects the section in which a file starts.
	call("f2fs_gc_range", 2, ioctl(fullFile.on("aged/data"), io(0, 1), record(8).as("block")),
		load(within("block", 0), 4).as("start"),
		ioctl(again("fd"), iow(f2fs, 11, 24), record(24, u32(0, number("sync", 1, 0, 1)), u64(8, earlier("start"))))),
	call("f2fs_checkpoint", 2, ioctl(anyFD, io(f2fs, 7), null)),
	call("f2fs_defragment", 2, ioctl(fullFile, iowr(f2fs, 8, 16), record(16, u64(0, wholeOffset), u64(8, wholeCount)))),
	call("f2fs_move_range", 2, ioctl(source, iowr(f2fs, 9, 32),
		record(32, u32(0, file), u64(8, wholeOffset.as("source_offset")), u64(16, wholeOffset), u64(24, wholeCount)))),
	call("f2fs_pin", 1, ioctl(file, iow(f2fs, 13, 4), pointer(number("pinned", 1, 1, 1, 0)))),
	call("f2fs_precache", 1, ioctl(fullFile, io(f2fs, 15), null)),
	call("f2fs_resize", 1, ioctl(anyFD, iow(f2fs, 16, 8),
		pointer(number("blocks", 1<<32, 28_672, 30_720, 32_256).exact()))),
	call("f2fs_trim_file", 1, ioctl(fullFile, iow(f2fs, 20, 24), record(24, u64(0, wholeOffset), u64(8, wholeCount),
		u64(16, oneOf("flags", c("F2FS_TRIM_FILE_DISCARD", 1), c("F2FS_TRIM_FILE_ZEROOUT", 2)))))),
	call("f2fs_release_compressed", 1, ioctl(fullFile.on("aged/packed"), ior(f2fs, 18, 8), buffer)),
	call("f2fs_reserve_compressed", 1, ioctl(file, ior(f2fs, 19, 8), buffer)).follows("f2fs_release_compressed"),
}
