package spec

import "golang.org/x/sys/unix"

const btrfs = 0x94

var (
	subvolume = oldPath(Subvolume | Snapshot)
	qgroup    = number("qgroup", 1<<62, 1<<48|1, 1<<48|2).exact() // 1/1 and 1/2
	inodeNr   = number("inode", 1<<62, 256, 257, 258, 260, 270)
	treeID    = number("tree", 1<<62, 1, 2, 3, 5, 5, 7, 256)
)

// onFolder opens a folder for one ioctl.
func onFolder(path Param, request int64, argument Param) []Step {
	return []Step{
		opening("folder", path, unix.O_DIRECTORY), ioctl(earlier("folder"), request, argument), closing("folder"),
	}
}

func snapshot(name string, made Object, flags int64) *Syscall {
	args := record(4096, u64(0, earlier("source")), u64(16, fixed(flags)), chars(56, newPath(Dir|made).atTop()))
	steps := append([]Step{opening("source", subvolume.as("source"), unix.O_DIRECTORY)},
		onFolder(literal("."), iow(btrfs, 23, 4096), args)...)
	return call(name, 4, append(steps, closing("source"))...).clones()
}

// send writes a snapshot's stream to a file in memory.
func send(parent Param) []Step {
	args := record(72, u64(0, earlier("sink")), u64(24, parent),
		u64(32, oneOf("flags", none, c("BTRFS_SEND_FLAG_NO_FILE_DATA", 1),
			c("BTRFS_SEND_FLAG_VERSION", 8)).or(c("BTRFS_SEND_FLAG_COMPRESSED", 0x10))))
	steps := append([]Step{sys(unix.SYS_MEMFD_CREATE, literal("stream"), null).as("sink")},
		onFolder(oldPath(Snapshot), iow(btrfs, 38, 72), args)...)
	return append(steps, closing("sink"))
}

// balance takes one or two chunks of a kind, whose filters are at an offset of struct btrfs_ioctl_balance_args.
func balance(name string, weight int, kind int64, filters int, profile Param) *Syscall {
	const force, convert, limit = 1 << 3, 1 << 8, 1 << 5
	return call(name, weight, ioctl(anyFD, iowr(btrfs, 32, 1024), record(1024, u64(0, fixed(kind|force)),
		u64(filters+56, profile), u64(filters+64, fixed(convert|limit)),
		u64(filters+72, number("chunks", 100, 1, 1, 2).exact()))))
}

var (
	onOneDisk = oneOf("profile", c("BTRFS_AVAIL_ALLOC_BIT_SINGLE", 1<<48), c("BTRFS_BLOCK_GROUP_DUP", 1<<5))
	onSeveral = oneOf("profile", c("BTRFS_BLOCK_GROUP_RAID0", 1<<3), c("BTRFS_BLOCK_GROUP_RAID1", 1<<4),
		c("BTRFS_BLOCK_GROUP_RAID10", 1<<6), c("BTRFS_BLOCK_GROUP_RAID5", 1<<7), c("BTRFS_BLOCK_GROUP_RAID6", 1<<8),
		c("BTRFS_BLOCK_GROUP_RAID1C3", 1<<9))
)

// No call takes the first disk away, since that is the one that is mounted.
var btrfsDeviceCalls = []*Syscall{
	call("btrfs_add_device", 3, ioctl(anyFD, iow(btrfs, 10, 4096), record(4096, chars(8, text("blank", "/dev/fsrace2"))))),
	call("btrfs_remove_device", 3, ioctl(anyFD, iow(btrfs, 58, 4096),
		record(4096, chars(56, text("device", "/dev/fsrace1", "/dev/fsrace2"))))).follows("btrfs_add_device"),
	call("btrfs_replace_device", 3, ioctl(anyFD, iowr(btrfs, 53, 2600),
		record(2600, chars(32, text("device", "/dev/fsrace1")), chars(1057, text("blank", "/dev/fsrace2"))))),
	call("btrfs_cancel_replace", 1,
		ioctl(anyFD, iowr(btrfs, 53, 2600), record(2600, u64(0, fixed(2))))).stops("btrfs_replace"),
	balance("btrfs_balance_data_across", 2, 1, 16, onSeveral),
	balance("btrfs_balance_metadata_across", 1, 4, 152, onSeveral),
}

var btrfsCalls = []*Syscall{
	call("btrfs_subvolume", 3,
		onFolder(literal("."), iow(btrfs, 24, 4096), record(4096, chars(56, newPath(Dir|Subvolume).atTop())))...),
	snapshot("btrfs_snapshot", Subvolume, 0),
	snapshot("btrfs_snapshot_read_only", Snapshot, 2),
	call("btrfs_destroy", 3, onFolder(literal("."), iow(btrfs, 15, 4096),
		record(4096, chars(8, subvolume.atTop().removed())))...),
	call("btrfs_get_flags", 1, onFolder(subvolume, ior(btrfs, 25, 8), buffer)...),
	call("btrfs_set_flags", 1,
		onFolder(subvolume, iow(btrfs, 26, 8), pointer(anyOf("flags", c("BTRFS_SUBVOL_RDONLY", 2))))...),
	call("btrfs_subvolume_info", 1, onFolder(subvolume, ior(btrfs, 60, 504), buffer)...),
	call("btrfs_set_received", 1,
		onFolder(subvolume, iowr(btrfs, 37, 200), record(200, u64(0, number("uuid", 1<<62, 1, 2))))...),
	call("btrfs_root_refs", 1, ioctl(dir, iowr(btrfs, 61, 4096), record(4096))),
	call("btrfs_set_default", 1, ioctl(anyFD, iow(btrfs, 19, 8), pointer(fixed(5)))),
	call("btrfs_send", 2, send(null)...),
	call("btrfs_send_changes", 4, append(append(
		onFolder(oldPath(Snapshot).as("parent"), iowr(btrfs, 18, 4096), record(4096, u64(8, fixed(256))).as("lookup")),
		load(within("lookup", 0), 8).as("root")), send(earlier("root"))...)...),

	call("btrfs_get_checksums", 2, ioctl(fullFile, iowr(btrfs, 66, 32), // which Linux 6.12 lacks
		record(4096, u64(0, wholeOffset), u64(8, fixed(Window)), u64(16, fixed(4000))))),
	call("btrfs_defrag", 1, ioctl(anyFD, iow(btrfs, 2, 4096), null)),
	call("btrfs_defrag_range", 4, ioctl(fullFile, iow(btrfs, 16, 48), record(48, u64(0, wholeOffset), u64(8, all),
		u64(16, anyOf("flags", c("BTRFS_DEFRAG_RANGE_COMPRESS", 1), c("BTRFS_DEFRAG_RANGE_START_IO", 2))),
		u32(28, oneOf("compression", c("BTRFS_COMPRESS_ZLIB", 1), c("BTRFS_COMPRESS_LZO", 2),
			c("BTRFS_COMPRESS_ZSTD", 3)))))),
	call("btrfs_compress", 3, sys(unix.SYS_FSETXATTR, anyFD, literal("btrfs.compression"),
		text("algorithm", "zlib", "lzo", "zstd", "none"), fixed(4), null)),
	call("btrfs_encoded_read", 2, ioctl(fullFile, ior(btrfs, 64, 128),
		record(128, u64(0, record(16, u64(0, buffer), u64(8, fixed(BufferSize)))), u64(8, fixed(1)), u64(16, offset)))),

	// It copies a compressed extent as it is.
	call("btrfs_encoded_copy", 2, ioctl(source.on("aged/packed"), ior(btrfs, 64, 128),
		record(128, u64(0, record(16, u64(0, buffer), u64(8, fixed(BufferSize))).as("vector")), u64(8, fixed(1))).as("extent")).
		as("size"), store(within("vector", 8), earlier("size"), 8), store(within("extent", 16), wholeOffset, 8),
		ioctl(file, iow(btrfs, 64, 128), within("extent", 0))),

	balance("btrfs_balance_data", 1, 1, 16, onOneDisk),
	balance("btrfs_balance_metadata", 1, 4, 152, onOneDisk),
	// It takes the chunks of data that are less full than that, and with 0 the empty ones.
	call("btrfs_balance_plain", 1, ioctl(anyFD, iowr(btrfs, 32, 1024),
		record(1024, u64(0, fixed(1)), u64(24, number("percent", 100, 0, 100, 100).exact()), u64(80, fixed(2))))),
	call("btrfs_cancel_balance", 1, ioctl(anyFD, iow(btrfs, 33, 4), fixed(2))).stops("btrfs_balance"),
	call("btrfs_cancel_scrub", 1, ioctl(anyFD, io(btrfs, 28), null)).stops("btrfs_scrub"),
	call("btrfs_resize", 2, ioctl(anyFD, iow(btrfs, 3, 4096),
		record(4096, chars(8, text("size", "max", "+16M", "-8M", "-32M"))))),
	call("btrfs_scrub", 1, ioctl(anyFD, iowr(btrfs, 27, 1024),
		record(1024, u64(0, fixed(1)), u64(16, all), u64(24, anyOf("flags", c("BTRFS_SCRUB_READONLY", 1)))))),
	call("btrfs_sync", 2, ioctl(anyFD, io(btrfs, 8), null)),
	call("btrfs_start_sync", 2, ioctl(anyFD, ior(btrfs, 24, 8), buffer)),
	call("btrfs_wait_sync", 1, ioctl(anyFD, iow(btrfs, 22, 8), null)),

	call("btrfs_search", 1, ioctl(anyFD, iowr(btrfs, 17, 4096),
		record(4096, u64(0, treeID), u64(16, all), u64(32, all), u64(48, all), u32(60, fixed(255)),
			u32(64, fixed(32))))),
	call("btrfs_inode_lookup", 1, ioctl(anyFD, iowr(btrfs, 18, 4096), record(4096, u64(8, inodeNr)))),
	call("btrfs_inode_paths", 1,
		ioctl(anyFD, iowr(btrfs, 35, 56), record(56, u64(0, inodeNr), u64(8, fixed(4096)), u64(48, buffer)))),
	// Who shares the first extent of a file.
	call("btrfs_extent_owners", 2,
		ioctl(fullFile, iowr('f', 11, 32), record(88, u64(8, all), u32(16, fixed(1)), u32(24, fixed(1))).as("map")),
		load(within("map", 40), 8).as("extent"),
		ioctl(again("fd"), iowr(btrfs, 59, 56), record(56, u64(0, earlier("extent")), u64(8, fixed(4096)),
			u64(40, anyOf("flags", c("BTRFS_LOGICAL_INO_ARGS_IGNORE_OFFSET", 1))), u64(48, buffer)))),
	call("btrfs_space_info", 1, ioctl(anyFD, iowr(btrfs, 20, 16), record(16+16*24, u64(0, fixed(16))))),
	call("btrfs_fs_info", 1, ioctl(anyFD, ior(btrfs, 31, 1024), record(1024, u64(48, fixed(7))))),
	call("btrfs_device_info", 1, ioctl(anyFD, iowr(btrfs, 30, 4096), record(4096, u64(0, fixed(1))))),
	call("btrfs_device_stats", 1,
		ioctl(anyFD, iowr(btrfs, 52, 1032), record(1032, u64(0, fixed(1)), u64(8, fixed(5)), u64(16, fixed(1))))),

	call("btrfs_quota", 1, ioctl(anyFD, iowr(btrfs, 40, 16),
		record(16, u64(0, oneOf("kind", c("BTRFS_QUOTA_CTL_ENABLE", 1),
			c("BTRFS_QUOTA_CTL_ENABLE_SIMPLE_QUOTA", 4)))))),
	call("btrfs_quota_disable", 1,
		ioctl(anyFD, iowr(btrfs, 40, 16), record(16, u64(0, fixed(2))))).follows("btrfs_quota"),
	call("btrfs_quota_rescan", 1, ioctl(anyFD, io(btrfs, 46), null),
		ioctl(again("fd"), iow(btrfs, 44, 64), record(64))).follows("btrfs_quota"),
	call("btrfs_qgroup_create", 1,
		ioctl(anyFD, iow(btrfs, 42, 16), record(16, u64(0, fixed(1)), u64(8, qgroup)))).follows("btrfs_quota"),
	call("btrfs_qgroup_destroy", 1,
		ioctl(anyFD, iow(btrfs, 42, 16), record(16, u64(8, qgroup)))).follows("btrfs_qgroup_create"),
	call("btrfs_qgroup_assign", 1, ioctl(anyFD, iow(btrfs, 41, 24),
		record(24, u64(0, number("assign", 1, 1, 1, 0)), u64(8, number("member", 1<<62, 5, 256).exact()),
			u64(16, qgroup)))).follows("btrfs_qgroup_create"),
	call("btrfs_qgroup_limit", 1, ioctl(anyFD, ior(btrfs, 43, 48),
		record(48, u64(8, fixed(3)), u64(16, number("bytes", anywhere, 64*kib, mib, 4*mib)),
			u64(24, again("bytes"))))).follows("btrfs_quota"),
}
