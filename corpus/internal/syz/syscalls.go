package syz

import (
	"regexp"

	"golang.org/x/sys/unix"
)

// syscalls has syzkaller's form of each that a step makes. A placeholder ends in the number of an operand:
//
//	$n0       a number or a descriptor
//	$b0, $a0  the address of some bytes, where syzkaller takes a buffer, and where it takes any bytes for a union
//	$v0       a range of addresses
//	$s0{8,4}  the address of a struct, with the sizes of its members; _ is for four bytes of padding
var syscalls = map[uint32]string{
	unix.SYS_OPEN:              "open($b0, $n1, $n2)",
	unix.SYS_OPENAT2:           "openat2($n0, $b1, $s2{8,8,8}, $n3)",
	unix.SYS_NAME_TO_HANDLE_AT: "name_to_handle_at($n0, $b1, $a2, &AUTO, $n4)",
	unix.SYS_OPEN_BY_HANDLE_AT: "open_by_handle_at($n0, $a1, $n2)",
	unix.SYS_MEMFD_CREATE:      "memfd_create($b0, $n1)",
	unix.SYS_INOTIFY_INIT1:     "inotify_init1($n0)",
	unix.SYS_INOTIFY_ADD_WATCH: "inotify_add_watch($n0, $b1, $n2)",
	unix.SYS_WRITE:             "write($n0, $b1, $n2)",
	unix.SYS_CLOSE:             "close($n0)",
	unix.SYS_IOCTL:             "ioctl($n0, $n1, $b2)",
	unix.SYS_PREAD64:           "pread64($n0, $b1, $n2, $n3)",
	unix.SYS_PWRITE64:          "pwrite64($n0, $b1, $n2, $n3)",
	unix.SYS_FALLOCATE:         "fallocate($n0, $n1, $n2, $n3)",
	unix.SYS_FSYNC:             "fsync($n0)",
	unix.SYS_FSTAT:             "fstat($n0, &AUTO)",
	unix.SYS_FSTATFS:           "fstatfs($n0, $b1)",
	unix.SYS_NEWFSTATAT:        "statx($n0, $b1, $n3, 0x7ff, &AUTO)",
	unix.SYS_MKNOD:             "mknod($b0, $n1, $n2)",
	unix.SYS_MKNODAT:           "mknodat($n0, $b1, $n2, $n3)",
	unix.SYS_MKDIRAT:           "mkdirat($n0, $b1, $n2)",
	unix.SYS_LINKAT:            "linkat($n0, $b1, $n2, $b3, $n4)",
	unix.SYS_UNLINKAT:          "unlinkat($n0, $b1, $n2)",
	unix.SYS_RENAMEAT:          "renameat($n0, $b1, $n2, $b3)",
	unix.SYS_SETXATTR:          "setxattr($b0, $a1, $b2, $n3, $n4)",
	unix.SYS_GETXATTR:          "getxattr($b0, $a1, $b2, $n3)",
	unix.SYS_REMOVEXATTR:       "removexattr($b0, $a1)",
	unix.SYS_FSETXATTR:         "fsetxattr($n0, $a1, $b2, $n3, $n4)",
	unix.SYS_FREMOVEXATTR:      "fremovexattr($n0, $a1)",
	unix.SYS_UTIMENSAT:         "utimensat($n0, $b1, $s2{{8,8},{8,8}}, $n3)",
	unix.SYS_FLOCK:             "flock($n0, $n1)",
	unix.SYS_FCNTL:             "fcntl$lock($n0, $n1, $s2{2,2_,8,8,4})",
	unix.SYS_NANOSLEEP:         "nanosleep($s0{8,8}, 0x0)",
	unix.SYS_SETRESUID:         "setresuid($n0, $n1, $n2)",
	unix.SYS_SETRESGID:         "setresgid($n0, $n1, $n2)",
	unix.SYS_MOUNT:             "mount(0x0, $b1, 0x0, $n3, $b4)",
	unix.SYS_QUOTACTL_FD:       "quotactl_fd$Q_SETQUOTA($n0, $n1, $n2, $s3{8,8,8,8,8,8,8,8,4})",
	unix.SYS_MMAP:              "mmap($v0, $n1, $n2, $n3, $n4, $n5)",
	unix.SYS_MUNMAP:            "munmap($v0, $n1)",
	unix.SYS_MSYNC:             "msync($v0, $n1, $n2)",
	unix.SYS_MADVISE:           "madvise($v0, $n1, $n2)",
	unix.SYS_MPROTECT:          "mprotect($v0, $n1, $n2)",
	unix.SYS_MINCORE:           "mincore($v0, $n1, $b2)",
}

var operandPlaceholder = regexp.MustCompile(`\$([nbavs])(\d)(\{[\d,_{}]*\})?`)

// syzkaller keeps no result of open_by_handle_at.
var opensDescriptor = map[uint32]bool{
	unix.SYS_OPEN: true, unix.SYS_OPENAT2: true, unix.SYS_MEMFD_CREATE: true,
	unix.SYS_INOTIFY_INIT1: true,
}
