package spec

import (
	"strings"

	"golang.org/x/sys/unix"
)

var (
	// The long ones do not fit in an inode of ext4, and of XFS.
	target = text("target", "a", "b", ".", "aged/data",
		"a-target-that-is-too-long-to-be-stored-within-an-ext4-inode-itself", strings.Repeat("./", 200)+"a")
	nodeType = oneOf("type", c("S_IFSOCK", unix.S_IFSOCK), c("S_IFCHR", unix.S_IFCHR), c("S_IFBLK", unix.S_IFBLK))
	leaf     = oldPath(File | Symlink | Special)
)

var nameCalls = []*Syscall{
	call("mkdir", 9, sys(unix.SYS_MKDIR, newPath(Dir), mode)),
	call("rmdir", 4, sys(unix.SYS_RMDIR, oldPath(Dir).removed())),
	// No driver has device 0, so the node leads nowhere.
	call("mknod", 2, sys(unix.SYS_MKNOD, newPath(Special), nodeType, null)),
	call("link", 5, sys(unix.SYS_LINK, oldPath(File), newPath(File))),
	call("linkfd", 2, sys(unix.SYS_LINKAT, file, literal(""), cwd, newPath(File),
		fixed(unix.AT_EMPTY_PATH))).follows("tmpfile"),
	call("symlink", 4, sys(unix.SYS_SYMLINK, target, newPath(Symlink))),
	call("readlink", 2, sys(unix.SYS_READLINK, oldPath(Symlink), buffer, fixed(4096))),
	call("unlink", 10, sys(unix.SYS_UNLINK, leaf.removed())),
	call("rename", 8, sys(unix.SYS_RENAME, leaf.removed(), newPath(File))),
	call("renamedir", 3, sys(unix.SYS_RENAME, oldPath(Dir).removed(), newPath(Dir))),
	call("renameat2", 3, sys(unix.SYS_RENAMEAT2, cwd, leaf.removed(), cwd, newPath(File),
		anyOf("flags", c("RENAME_NOREPLACE", 1), c("RENAME_WHITEOUT", 4)))),
	call("exchange", 3, sys(unix.SYS_RENAMEAT2, cwd, oldPath(Anything), cwd, oldPath(Anything),
		fixed(unix.RENAME_EXCHANGE))),
	call("getdents", 6, sys(unix.SYS_GETDENTS64, dir, buffer, count)),
	// The watch lasts until the unmount.
	call("watch", 1, sys(unix.SYS_INOTIFY_INIT1, fixed(unix.IN_NONBLOCK)).as("watcher"),
		sys(unix.SYS_INOTIFY_ADD_WATCH, earlier("watcher"), oldPath(File|Dir), fixed(unix.IN_ALL_EVENTS))),
}

var (
	inode      = oldPath(File | Dir)
	xattr      = text("name", "user.a", "user.a", "user.b", "trusted.c", "security.d")
	xattrSize  = number("size", 65536, 0, 8, 8, 100, 100, 300, 1000, 3000, 10_000, 65536)
	xattrFlags = oneOf("flags", none, none, none, none, c("XATTR_CREATE", 1), c("XATTR_REPLACE", 2))
	aclName    = text("name", "system.posix_acl_access", "system.posix_acl_default")
	seconds    = number("seconds", anywhere, 0, 1, 1<<31, 1<<34)

	// The owner, one named user, the group, the mask and the others.
	acl = record(44, u32(0, fixed(2)),
		u16(4, fixed(1)), u16(6, fixed(7)),
		u16(12, fixed(2)), u16(14, number("permissions", 7, 0, 4, 6, 7)), u32(16, owner),
		u16(20, fixed(4)), u16(22, fixed(5)), u16(28, fixed(0x10)), u16(30, fixed(7)), u16(36, fixed(0x20)),
		u16(38, fixed(5)))
)

var attributeCalls = []*Syscall{
	call("stat", 9, sys(unix.SYS_STAT, oldPath(Anything), buffer)),
	call("lstat", 2, sys(unix.SYS_LSTAT, oldPath(Anything), buffer)),
	call("fstat", 8, sys(unix.SYS_FSTAT, anyFD, buffer)),
	call("statx", 3, sys(unix.SYS_STATX, cwd, oldPath(Anything),
		anyOf("flags", c("AT_SYMLINK_NOFOLLOW", 0x100), c("AT_STATX_FORCE_SYNC", 0x2000)),
		fixed(0x1ffff), buffer)),
	call("statfs", 4, sys(unix.SYS_STATFS, oldPath(Anything), buffer)),
	call("access", 1, sys(unix.SYS_FACCESSAT2, cwd, oldPath(Anything),
		anyOf("mode", c("R_OK", 4), c("W_OK", 2), c("X_OK", 1)), fixed(unix.AT_EACCESS))),
	call("chmod", 4, sys(unix.SYS_CHMOD, inode, mode)),
	call("fchmod", 3, sys(unix.SYS_FCHMOD, anyFD, mode)),
	call("chown", 3, sys(unix.SYS_CHOWN, inode, owner, owner)),
	call("fchown", 3, sys(unix.SYS_FCHOWN, anyFD, owner, owner)),
	call("lchown", 1, sys(unix.SYS_LCHOWN, oldPath(Symlink|Special), owner, owner)),
	call("touch", 2, sys(unix.SYS_UTIMENSAT, cwd, oldPath(Anything), null, null)),
	call("futimens", 1, sys(unix.SYS_UTIMENSAT, anyFD, null, record(32, u64(0, seconds), u64(16, again("seconds"))),
		null)),
	// These change the calling thread alone. A user other than root meets permissions, reserves and quotas.
	call("seteuid", 2, sys(unix.SYS_SETRESUID, all, owner, all)),
	call("setegid", 1, sys(unix.SYS_SETRESGID, all, owner, all)),

	call("setxattr", 7, sys(unix.SYS_SETXATTR, inode, xattr, buffer, xattrSize, xattrFlags)),
	call("getxattr", 2, sys(unix.SYS_GETXATTR, inode, xattr, buffer, fixed(65536))).follows("setxattr"),
	call("listxattr", 2, sys(unix.SYS_LISTXATTR, inode, buffer, fixed(65536))),
	call("removexattr", 2, sys(unix.SYS_REMOVEXATTR, inode, xattr)).follows("setxattr"),
	call("fsetxattr", 3, sys(unix.SYS_FSETXATTR, anyFD, xattr, buffer, xattrSize, xattrFlags)),
	call("fgetxattr", 1, sys(unix.SYS_FGETXATTR, anyFD, xattr, buffer, fixed(65536))).follows("fsetxattr"),
	call("flistxattr", 1, sys(unix.SYS_FLISTXATTR, anyFD, buffer, count)),
	call("fremovexattr", 1, sys(unix.SYS_FREMOVEXATTR, anyFD, xattr)).follows("fsetxattr"),
	call("setacl", 3, sys(unix.SYS_SETXATTR, inode, aclName, acl, fixed(44), null)),
	call("getacl", 1, sys(unix.SYS_GETXATTR, inode, aclName, buffer, fixed(4096))).follows("setacl"),
	call("removeacl", 1, sys(unix.SYS_REMOVEXATTR, inode, aclName)).follows("setacl"),
}
