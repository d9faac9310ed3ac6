package syz

import (
	"strings"

	"github.com/fsrace/fsrace/corpus/internal/spec"
)

// Each line is one of our calls and a way to write it for syzkaller. Import takes
// the first line that fits, and export the first of the call. The placeholders are:
//
//	$0, $1…  our call's arguments
//	$at      the folder that the next path is relative to
//	$in1     data, and $out1 room for it, of as many bytes as argument 1 says
//	$sum1    an array of iovecs, whose lengths add up to argument 1
//	$name1   the name of an extended attribute, which is argument 1
//	$known1  argument 1, which must be one of its named constants
//	$pipe    a descriptor that is no file's
//	$any     anything, and 0 for export
//	$out     anything, and for export a page of room, whose size is $page; $struct is room for a struct
const table = `
opendir            openat($at, $0, 0x10000, $any)
tmpfile            openat($at, $0, 0x410002, $1)
open               openat($at, $0, $1, $2)
dup                dup($0)
dup                dup2($0, $any)
dup                dup3($0, $any, $any)
close              close($0)
setfl              fcntl$setstatus($0, 0x4, $1)
lease              fcntl$setlease($0, 0x400, $1)
set_rw_hint        fcntl$F_SET_RW_HINT($0, 0x40c, &AUTO=$1)
lock               fcntl$lock($0, $known1, &AUTO={$2, $any, $3, $4, $any})
read               read($0, $out1, $1)
read               readv($0, $sum1, $any)
write              write($0, $in1, $1)
write              writev($0, $sum1, $any)
pread              pread64($0, $out1, $1, $2)
pread              preadv($0, $sum1, $any, $2, $any)
pread              preadv2($0, $sum1, $any, $2, $any, $any)
pwrite             pwrite64($0, $in1, $1, $2)
pwrite             pwritev($0, $sum1, $any, $2, $any)
pwrite             pwritev2($0, $sum1, $any, $2, $any, $any)
lseek              lseek($0, $1, $2)
sendfile           sendfile($0, $1, $any, $2)
copy_file_range    copy_file_range($0, $any, $1, $any, $2, $any)
truncate           truncate($0, $1)
ftruncate          ftruncate($0, $1)
fallocate          fallocate($0, $1, $2, $3)
punch_hole         fallocate($0, 0x3, $1, $2)
zero_range         fallocate($0, 0x10, $1, $2)
collapse_range     fallocate($0, 0x8, $1, $2)
insert_range       fallocate($0, 0x20, $1, $2)
unshare_range      fallocate($0, 0x40, $1, $2)
fadvise            fadvise64($0, $1, $2, $3)
readahead          readahead($0, $1, $2)
fsync              fsync($0)
fdatasync          fdatasync($0)
sync_file_range    sync_file_range($0, $1, $2, $3)
syncfs             syncfs($0)
sync               sync()
mkdir              mkdirat($at, $0, $1)
mkdir              mkdir($0, $1)
rmdir              rmdir($0)
rmdir              unlinkat($at, $0, 0x200)
unlink             unlink($0)
unlink             unlinkat($at, $0, $any)
link               link($0, $1)
link               linkat($at, $0, $at, $1, $any)
symlink            symlink($0, $1)
symlink            symlinkat($0, $at, $1)
readlink           readlink($0, $out, $page)
readlink           readlinkat($at, $0, $out, $page)
rename             rename($0, $1)
rename             renameat($at, $0, $at, $1)
renamedir          rename($0, $1)
exchange           renameat2($at, $0, $at, $1, 0x2)
renameat2          renameat2($at, $0, $at, $1, $2)
getdents           getdents64($0, $out1, $1)
getdents           getdents($0, $out1, $1)
stat               stat($0, $struct)
stat               newfstatat($at, $0, $any, $any)
lstat              lstat($0, $struct)
fstat              fstat($0, $struct)
statx              statx($at, $0, $1, $any, $struct)
statfs             statfs($0, $out)
access             faccessat2($at, $0, $1, $any)
access             faccessat($at, $0, $1)
chmod              chmod($0, $1)
chmod              fchmodat($at, $0, $1)
fchmod             fchmod($0, $1)
chown              chown($0, $1, $2)
chown              fchownat($at, $0, $1, $2, $any)
fchown             fchown($0, $1, $2)
lchown             lchown($0, $1, $2)
touch              utimensat($at, $0, $any, $any)
touch              utimes($0, $any)
touch              utime($0, $any)
setxattr           setxattr($0, $name1, $in2, $2, $3)
setxattr           lsetxattr($0, $name1, $in2, $2, $3)
getxattr           getxattr($0, $name1, $out, $page)
getxattr           lgetxattr($0, $name1, $out, $page)
listxattr          listxattr($0, $out, $page)
listxattr          llistxattr($0, $out, $page)
removexattr        removexattr($0, $name1)
removexattr        lremovexattr($0, $name1)
fsetxattr          fsetxattr($0, $name1, $in2, $2, $3)
fgetxattr          fgetxattr($0, $name1, $out, $page)
flistxattr         flistxattr($0, $out1, $1)
fremovexattr       fremovexattr($0, $name1)
reflink            ioctl$FICLONE($0, 0x40049409, $1)
reflink_range      ioctl$FICLONERANGE($0, 0x4020940d, &AUTO={{$1}, $2, $3, $4})
fitrim             ioctl$FITRIM($0, 0xc0185879, &AUTO={$1, $2, $3})
fibmap             ioctl$FIBMAP($0, 0x1, &AUTO=$1)
fssetxattr         ioctl$FS_IOC_FSSETXATTR($0, 0x401c5820, &AUTO={$1, $2, $any, $3, $4})
ext4_move_extent   ioctl$EXT4_IOC_MOVE_EXT($0, 0xc028660f, &AUTO={$any, $1, $2, $2, $3, $any})
ext4_migrate       ioctl$EXT4_IOC_MIGRATE($0, 0x6609)
ext4_alloc_delayed ioctl$EXT4_IOC_ALLOC_DA_BLKS($0, 0x660c)
ext4_swap_boot     ioctl$EXT4_IOC_SWAP_BOOT($0, 0x6611)
ext4_precache      ioctl$EXT4_IOC_PRECACHE_EXTENTS($0, 0x6612)
ext4_extend_group  ioctl$EXT4_IOC_GROUP_EXTEND($0, 0x40086607, &AUTO=$1)
btrfs_sync         ioctl$BTRFS_IOC_SYNC($0, 0x9408, $any)
btrfs_defrag       ioctl$BTRFS_IOC_DEFRAG($0, 0x50009402, $any)
f2fs_start_atomic  ioctl$F2FS_IOC_START_ATOMIC_WRITE($0, 0xf501, $any)
f2fs_commit_atomic ioctl$F2FS_IOC_COMMIT_ATOMIC_WRITE($0, 0xf502, $any)
f2fs_checkpoint    ioctl$F2FS_IOC_WRITE_CHECKPOINT($0, 0xf507, $any)
f2fs_gc            ioctl$F2FS_IOC_GARBAGE_COLLECT($0, 0x4004f506, &AUTO=$1)
f2fs_pin           ioctl$F2FS_IOC_SET_PIN_FILE($0, 0x4004f50d, &AUTO=$1)
`

// These are only read. Our call does more or other than syzkaller's, or needs an address for export.
const importOnly = `
mmap               mmap($any, $any, $any, $0, $1, $2)
flock              flock($0, $1)
splice_read        splice($0, $1, $pipe, $any, $2, $any)
splice_write       splice($pipe, $any, $0, $1, $2, $any)
mknod              mknodat($at, $0, $known1, $any)
openat2            openat2($at, $0, &AUTO={$any, $any, $1}, $any)
futimens           utimensat($0, 0x0, &AUTO={$1}, $any)
seteuid            setresuid($any, $0, $any)
setegid            setresgid($any, $0, $any)
sleep              nanosleep(&AUTO={$0}, $any)
watch              inotify_add_watch($any, $0, $any)
open_by_handle     name_to_handle_at($at, $0, $any, $any, $any)
aio_fsync          io_submit($any, $any, &AUTO={$any, $any, $any, $known1, $any, $0})
aio                io_submit($any, $any, &AUTO={$any, $any, $4, $known1, $any, $0, $any, $2, $3})
uring_fsync        syz_io_uring_submit(&AUTO={0x3, $any, $any, $0})
uring_fallocate    syz_io_uring_submit(&AUTO={0x11, $any, $any, $0, $2, $3, $1})
uring              syz_io_uring_submit(&AUTO={$known1, $any, $any, $0, $3, $any, $2})
quota_sync         quotactl_fd($0, 0x80000100, $1)
quota_getinfo      quotactl_fd($0, 0x80000500, $1)
quota_setinfo      quotactl_fd($0, 0x80000600, $1, $any, &AUTO={$2})
quota_get          quotactl_fd($0, 0x80000700, $1, $2)
quota_set          quotactl_fd($0, 0x80000800, $1, $2, &AUTO={$3, $4, $any, $5, $6})
quota_next         quotactl_fd($0, 0x80000900, $1, $2)
chattr             ioctl($0, 0x40086602, &AUTO=$1)
dedupe             ioctl($0, 0xc0189436, &AUTO={$1, $2, $any, $any, $any, $3, $4})
f2fs_defragment    ioctl($0, 0xc010f508, &AUTO={$1, $2})
f2fs_move_range    ioctl($0, 0xc020f509, &AUTO={$1, $2, $3, $4})
f2fs_trim_file     ioctl($0, 0x4018f514, &AUTO={$1, $2, $3})
btrfs_defrag_range ioctl($0, 0x40309410, &AUTO={$1, $any, $2, $any, $3})
fiemap             ioctl($0, 0xc020660b, &AUTO={$1, $any, $2, $any, $3})
fsgetxattr         ioctl($0, 0x801c581f, $any)
getfsmap           ioctl($0, 0xc0c0583b, &AUTO={$any, $any, $1})
freeze             ioctl($0, 0xc0045877, $any)
shutdown           ioctl($0, 0x8004587d, &AUTO=$1)
btrfs_quota        ioctl($0, 0xc0109428, &AUTO={$1})
`

// These calls set up what those above have within them.
var absorbed = []string{
	"io_setup", "io_getevents", "io_destroy", "syz_io_uring_setup", "io_uring_enter", "syz_io_uring_complete",
	"inotify_init", "inotify_init1", "open_by_handle_at",
}

// sequences are for export, of the calls whose steps have a descriptor, a ring or a pointer in a struct that
// syzkaller takes only in its own form.
var sequences = map[string]string{
	"preadv2":     "preadv2($0, &AUTO=[{$out1, $1}, {$out1, $1}], 0x2, $2, 0x0, $3)",
	"pwritev2":    "pwritev2($0, &AUTO=[{$in1, $1}, {$in1, $1}], 0x2, $2, 0x0, $3)",
	"splice_read": piped("splice($0, &AUTO=$1, $b, 0x0, $2, 0x0)"),
	"splice_write": piped(`write($b, &AUTO=""/65536, 0x10000)
		splice($a, 0x0, $0, &AUTO=$1, $2, 0x0)`),
	"drop_caches":          sysctl("drop_caches", "$0"),
	"compact_memory":       sysctl("compact_memory", "&AUTO='1'"),
	"btrfs_cancel_balance": "ioctl$BTRFS_IOC_BALANCE_CTL($0, 0x40049421, 0x2)",
	"list_mounts": `$a = syz_open_procfs(0x0, &AUTO='mounts\x00')
		read($a, $out, $page)
		close($a)`,
	"swap_file": `pwrite64($0, &AUTO=""/65536, 0x10000, 0x0)
		pwrite64($0, &AUTO="010000000f000000"/16, 0x10, 0x400)
		pwrite64($0, &AUTO='SWAPSPACE2', 0xa, 0xff6)
		swapon($path0, 0x0)
		swapoff($path0)`,

	"aio":        aio("$4, $1, 0x0, $0, $in2, $2, $3"),
	"aio_direct": directly(aio("$4, $1, 0x0, $e, $in2, $2, $3")),
	"aio_fsync":  aio("0x0, $1, 0x0, $0, 0x0, 0x0, 0x0"),

	// A read has the fields of a write.
	"uring":           uring("WRITE={$1, $4, 0x0, @fd=$0, $3, " + transfer),
	"uring_direct":    directly(uring("WRITE={$1, $4, 0x0, @fd=$e, $3, " + transfer)),
	"uring_fsync":     uring("FSYNC={0x3, $1, 0x0, @fd=$0}"),
	"uring_fallocate": uring("FALLOCATE={0x11, $4, 0x0, @fd=$0, $2, $3, $1}"),
}

const transfer = "&(0x7f0000600000)=[], $2}"

func sysctl(name, digit string) string {
	return `$a = openat$sysctl($at, &AUTO='/proc/sys/vm/` + name + `\x00', 0x1, 0x0)
		write($a, ` + digit + `, 0x1)
		close($a)`
}

func piped(steps string) string {
	return "pipe2(&AUTO={<$a=>0x0, <$b=>0x0}, 0x800)\n" + steps + "\nclose($a)\nclose($b)"
}

func directly(steps string) string { return "$e = open($0, 0x4002, 0x1a4)\n" + steps + "\nclose($e)" }

func aio(fields string) string {
	return `io_setup(0x1, &AUTO=<$a=>0x0)
		io_submit($a, 0x1, &AUTO=[&AUTO={0x0, 0x0, ` + fields + `, 0x0, 0x0, 0xffffffffffffffff}])
		io_destroy($a)` // which waits
}

func uring(entry string) string {
	return `$a = syz_io_uring_setup(0x1, &AUTO, &AUTO=<$b=>0x0, &AUTO=<$c=>0x0, &AUTO=<$d=>0x0)
		syz_io_uring_submit($b, $c, $d, &AUTO=@IORING_OP_` + entry + `)
		io_uring_enter($a, 0x1, 0x1, 0x1, 0x0, 0x0)
		close($a)`
}

type template struct {
	syscall *spec.Syscall
	text    string
	line
}

var exported, imported = parseTable(table), parseTable(table + importOnly)

func parseTable(table string) (templates []template) {
	for row := range strings.Lines(table) {
		name, text, isRow := strings.Cut(strings.TrimSpace(row), " ")
		if !isRow {
			continue
		}
		l, err := parseLine(text)
		if err != nil || spec.Find(name) == nil {
			panic("bad template: " + row)
		}
		templates = append(templates, template{spec.Find(name), strings.TrimSpace(text), l})
	}
	return templates
}
