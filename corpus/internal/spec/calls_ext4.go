package spec

var (
	ext4Blocks = number("blocks", 1<<32-1, 20_000, 32_768, 40_000, 49_152, 70_000, 100_000, 196_608).exact()
	ext4Block  = number("block", 1<<32-1, 0, 0, 0, 4, 8).exact()
)

var ext4Calls = []*Syscall{
	call("ext4_move_extent", 4, ioctl(fullFile, iowr('f', 15, 40),
		record(40, u32(4, fullFile.as("donor")), u64(8, ext4Block), u64(16, again("block")),
			u64(24, number("blocks", 1<<20, 1, 2, 4, 16))))),
	call("ext4_resize", 2, ioctl(anyFD, iow('f', 16, 8), pointer(ext4Blocks))),
	call("ext4_extend_group", 1, ioctl(anyFD, iow('f', 7, 8), pointer(ext4Blocks))),
	call("ext4_migrate", 1, ioctl(fullFile.on("aged/indirect"), io('f', 9), null)),
	call("ext4_alloc_delayed", 1, ioctl(fullFile, io('f', 12), null)),
	call("ext4_swap_boot", 1, ioctl(fullFile, io('f', 17), null)),
	call("ext4_precache", 1, ioctl(anyFD, io('f', 18), null)),
	call("ext4_clear_extent_cache", 2, ioctl(fullFile, io('f', 40), null)),
	call("ext4_get_state", 1, ioctl(anyFD, iow('f', 41, 4), buffer)),
	call("ext4_get_extent_cache", 1, ioctl(fullFile, iowr('f', 42, 32), extentMap(c("FIEMAP_FLAG_CACHE", 4)))),
	call("ext4_checkpoint", 2,
		ioctl(anyFD, iow('f', 43, 4), pointer(oneOf("flags", none, none, c("EXT4_IOC_CHECKPOINT_FLAG_DISCARD", 1))))),
	call("ext4_get_uuid", 1, ioctl(anyFD, ior('f', 44, 8), record(24, u32(0, fixed(16))))),
	call("ext4_set_uuid", 1, ioctl(anyFD, iow('f', 44, 8), record(24, u32(0, fixed(16)), u64(8, fixed(1))))),
	// Linux 6.12 lacks these two.
	call("ext4_get_tuning", 1, ioctl(anyFD, ior('f', 45, 232), buffer)),
	call("ext4_set_tuning", 2, ioctl(anyFD, iow('f', 46, 232), record(232,
		u32(0, oneOf("flags", c("EXT4_TUNE_FL_MNT_COUNT", 2), c("EXT4_TUNE_FL_RESERVED_BLOCKS", 0x20),
			c("EXT4_TUNE_FL_RAID_STRIDE", 0x400), c("EXT4_TUNE_FL_EDIT_FEATURES", 0x4000))),
		u32(80, oneOf("features", c("EXT4_FEATURE_INCOMPAT_EXTENTS", 0x40), c("EXT4_FEATURE_INCOMPAT_EA_INODE", 0x400),
			c("EXT4_FEATURE_INCOMPAT_LARGEDIR", 0x4000)))))),
}
