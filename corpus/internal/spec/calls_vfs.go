package spec

import "golang.org/x/sys/unix"

// A lock that a call keeps is only ever tried, and one that is waited for is
// dropped within its call. So no program can deadlock itself.
var (
	lockType = oneOf("type", c("F_RDLCK", 0), c("F_WRLCK", 1), c("F_WRLCK", 1), c("F_UNLCK", 2))
	// A length of 0 would reach the byte that lock_wait takes.
	lockLength = Param{Name: "length", Kind: Number, Min: 1, Max: anywhere, Likely: []int64{1, 4096, 8192, mib}}
)

func farLock(kind int64) Param {
	return record(32, u16(0, fixed(kind)), u64(8, fixed(4*anywhere)), u64(16, fixed(1)))
}

var lockCalls = []*Syscall{
	call("flock", 2, add(fixed(unix.LOCK_NB),
		oneOf("operation", c("LOCK_SH", 1), c("LOCK_EX", 2), c("LOCK_UN", 8))).as("try"),
		sys(unix.SYS_FLOCK, anyFD, earlier("try"))),
	call("lock", 3, sys(unix.SYS_FCNTL, file,
		oneOf("command", c("F_SETLK", 6), c("F_GETLK", 5), c("F_OFD_SETLK", 37), c("F_OFD_GETLK", 36)),
		record(32, u16(0, lockType), u64(8, offset), u64(16, lockLength)))),
	call("lock_wait", 1, opening("file", oldPath(File), unix.O_RDWR),
		sys(unix.SYS_FCNTL, earlier("file"), fixed(unix.F_OFD_SETLKW), farLock(unix.F_WRLCK)), linger, closing("file")),
	// An open that breaks a lease waits for 45 s at most.
	call("lease", 1, sys(unix.SYS_FCNTL, file, fixed(unix.F_SETLEASE), lockType)),
}

var (
	sourceOffset = number("source_offset", anywhere, 0, 0, 0, 0, 0, 4096, 8192, 65536).exact()
	// 0 stands for the rest of the file, which is the only way to a last block that is not whole.
	countOrRest = number("count", BufferSize, 0, 0, 0, 4096, 4096, 8192, 16384, 65536).exact()
)

var rangeCalls = []*Syscall{
	call("reflink", 3, ioctl(file, unix.FICLONE, source)),
	call("reflink_range", 5, ioctl(file, unix.FICLONERANGE,
		record(32, u64(0, source), u64(8, sourceOffset), u64(16, countOrRest), u64(24, wholeOffset)))),
	call("dedupe", 3, ioctl(source, unix.FIDEDUPERANGE,
		record(56, u64(0, wholeOffset.as("source_offset")), u64(8, wholeCount), u16(16, fixed(1)), u64(24, fullFile),
			u64(32, wholeOffset)))),
	call("fiemap", 4, ioctl(anyFD, iowr('f', 11, 32), extentMap(c("FIEMAP_FLAG_XATTR", 2, "ext4", "xfs", "f2fs")))),
	call("fibmap", 1, ioctl(fullFile, io(0, 1), pointer(number("block", 1<<31-1, 0, 1, 3, 100)))),
}

// extentMap is a struct fiemap, with room for its extents.
func extentMap(flag Constant) Param {
	const most = 64
	return record(32+most*56, u64(0, offset), u64(8, all), u32(16, anyOf("flags", c("FIEMAP_FLAG_SYNC", 1), flag)),
		u32(24, number("extents", most, 0, 1, 8, most)))
}

var (
	inodeFlag = oneOf("flag", c("FS_SYNC_FL", 8), c("FS_IMMUTABLE_FL", 0x10), c("FS_APPEND_FL", 0x20),
		c("FS_NODUMP_FL", 0x40), c("FS_NOATIME_FL", 0x80),
		c("FS_COMPR_FL", 4, "btrfs", "f2fs"), c("FS_COMPR_FL", 4, "btrfs", "f2fs"),
		c("FS_NOCOMP_FL", 0x400, "btrfs", "f2fs"),
		c("FS_NOCOW_FL", 0x800000, "btrfs"), c("FS_NOCOW_FL", 0x800000, "btrfs"),
		c("FS_DIRSYNC_FL", 0x10000, "ext4", "btrfs", "f2fs"),
		c("FS_JOURNAL_DATA_FL", 0x4000, "ext4"), c("FS_TOPDIR_FL", 0x20000, "ext4"), c("FS_EXTENT_FL", 0x80000, "ext4"),
		c("FS_EXTENT_FL", 0x80000, "ext4"),
		c("FS_PROJINHERIT_FL", 0x20000000, "ext4", "xfs", "f2fs"))
	xflags = anyOf("xflags", c("FS_XFLAG_SYNC", 0x20), c("FS_XFLAG_PROJINHERIT", 0x200, "ext4", "xfs", "f2fs"),
		c("FS_XFLAG_EXTSIZE", 0x800, "xfs"), c("FS_XFLAG_EXTSZINHERIT", 0x1000, "xfs"),
		c("FS_XFLAG_FILESTREAM", 0x4000, "xfs"), c("FS_XFLAG_COWEXTSIZE", 0x10000, "xfs"))
	extentHint = number("extent_size", 1<<30, 0, 0, 16384, mib).exact()
)

var inodeCalls = []*Syscall{
	// It flips one flag, and leaves the others.
	call("chattr", 4, ioctl(anyFD, unix.FS_IOC_GETFLAGS, record(8).as("flags")), load(within("flags", 0), 4).as("old"),
		xor(earlier("old"), inodeFlag).as("new"), ioctl(again("fd"), unix.FS_IOC_SETFLAGS, pointer(earlier("new")))),
	call("fsgetxattr", 1, ioctl(anyFD, ior('X', 31, 28), buffer)),
	call("fssetxattr", 3, ioctl(anyFD, iow('X', 32, 28),
		record(28, u32(0, xflags), u32(4, extentHint), u32(12, owner.as("project")),
			u32(16, extentHint.as("cow_extent_size"))))),
	call("getversion", 1, ioctl(anyFD, ior('v', 1, 8), buffer)),
}

var quotaType = oneOf("type", c("USRQUOTA", 0), c("USRQUOTA", 0), c("GRPQUOTA", 1), c("PRJQUOTA", 2))

func quotactl(command int64, id, argument Param) []Step {
	return []Step{
		add(fixed(command<<8), quotaType).as("command"),
		sys(unix.SYS_QUOTACTL_FD, anyFD, earlier("command"), id, argument),
	}
}

var quotaCalls = []*Syscall{
	call("quota_sync", 1, quotactl(0x800001, null, null)...),
	call("quota_getinfo", 1, quotactl(0x800005, null, buffer)...),
	call("quota_setinfo", 1, quotactl(0x800006, null,
		record(24, u64(0, number("grace", 1<<30, 1, 10)), u64(8, again("grace")), u32(20, fixed(3))))...),
	call("quota_get", 1, quotactl(0x800007, owner, buffer)...),
	call("quota_set", 3, quotactl(0x800008, owner, record(72,
		u64(0, number("hard_kib", anywhere, 0, 16, 256)), u64(8, number("soft_kib", anywhere, 0, 8, 16)),
		u64(24, number("hard_inodes", anywhere, 0, 2, 20)), u64(32, number("soft_inodes", anywhere, 0, 1)),
		u32(64, fixed(5))))...),
	call("quota_next", 1, quotactl(0x800009, owner, buffer)...),
	call("quota_state", 1, quotactl('X'<<8|8, null, record(256, u8(0, fixed(1))))...),
}

// MountPoint is where the executor mounts the file system.
const MountPoint = "/mnt"

func remount(flags, options Param) Step {
	return sys(unix.SYS_MOUNT, null, literal(MountPoint), null, flags, options)
}

var (
	mountFlags = anyOf("flags", c("MS_SYNCHRONOUS", 0x10), c("MS_DIRSYNC", 0x80), c("MS_NOATIME", 0x400),
		c("MS_STRICTATIME", 1<<24), c("MS_LAZYTIME", 1<<25))

	// A struct fsmap_head whose two keys take in everything.
	wholeDisk = record(192+32*64, u32(8, number("records", 32, 0, 4, 32)), u64(128, all), u64(136, all), u64(144, all),
		u64(152, all))
)

var mountCalls = []*Syscall{
	// Another thread may close the descriptor meanwhile, so the thaw has its own.
	call("freeze", 2, ioctl(anyFD, iowr('X', 119, 4), null), linger,
		opening("root", literal("."), unix.O_DIRECTORY), ioctl(earlier("root"), iowr('X', 120, 4), null),
		closing("root")),
	call("remount", 4, add(fixed(unix.MS_REMOUNT), mountFlags).as("flags"), remount(earlier("flags"), text("options"))),
	call("list_mounts", 1, opening("list", literal("/proc/self/mounts"), unix.O_RDONLY),
		sys(unix.SYS_READ, earlier("list"), buffer, fixed(4096)), closing("list")),
	// It succeeds only while no file is open for writing.
	call("remount_read_only", 1, remount(fixed(unix.MS_REMOUNT|unix.MS_RDONLY), null), linger,
		remount(fixed(unix.MS_REMOUNT), null)).needsFilesClosed(),
	call("drop_caches", 4, setting("/proc/sys/vm/drop_caches", text("which", "1", "2", "3", "3"), fixed(1))...),
	call("fitrim", 2, ioctl(anyFD, iowr('X', 121, 24), record(24, u64(0, number("start", anywhere, 0, 0, 8*mib)),
		u64(8, number("length", anywhere, mib, anywhere)), u64(16, length.as("least"))))),
	call("getfsmap", 1, ioctl(anyFD, iowr('X', 59, 192), wholeDisk)),
	call("getlabel", 1, ioctl(anyFD, ior(0x94, 49, 256), buffer)),
	call("setlabel", 1, ioctl(anyFD, iow(0x94, 50, 256), record(256, chars(0, text("label", "x", "fsrace"))))),
	// After either of these, the run ends with a recovery: what was not made durable is lost.
	call("power_cut", 3, cutPower),
	call("shutdown", 1, cutPower, ioctl(anyFD, ior('X', 125, 4), pointer(
		oneOf("flags", c("GOING_FLAGS_DEFAULT", 0), c("GOING_FLAGS_LOGFLUSH", 1), c("GOING_FLAGS_NOLOGFLUSH", 2))))),
}
