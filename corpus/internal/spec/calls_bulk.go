package spec

import (
	"strings"

	"golang.org/x/sys/unix"
)

// Folders, extent maps and attribute forks become trees only when they hold many
// entries. These calls repeat one operation, and long names fill a block soon.

var (
	first   = number("first", 9999, 0, 0, 0, 4, 16, 64, 500).exact()
	fullDir = dir.filled().on("aged/few", "aged/some", "aged/many")
	rounds  = number("times", 1000, 2, 3, 4, 6, 8, 12, 16, 24)
)

// numbered has each round of a step use a long name with another number in it.
func numbered(prefix string, step Step) []Step {
	name := record(256, chars(0, literal(prefix+"0000"+strings.Repeat("-", 200)))).as("name")
	return []Step{
		add(name, fixed(int64(len(prefix)))).as("place"), add(first, round).as("n"),
		digits(earlier("place"), earlier("n")), step, repeat(rounds),
	}
}

// strided has each round of a step use the next block but one.
func strided(step Step) []Step {
	return []Step{scaled(wholeOffset, round, fixed(8192)).as("at"), step, repeat(rounds)}
}

var (
	nth, nthBlock = within("name", 0), earlier("at")
	punch         = fixed(unix.FALLOC_FL_PUNCH_HOLE | unix.FALLOC_FL_KEEP_SIZE)
	ballast       = fixed(64 * mib) // an offset that other calls seldom come near
)

var bulkCalls = []*Syscall{
	call("create_many", 3, numbered("", sys(unix.SYS_MKNODAT, dir, nth, fixed(unix.S_IFREG|0o644), null))...),
	call("mkdir_many", 1, numbered("d", sys(unix.SYS_MKDIRAT, dir, nth, fixed(0o755)))...),
	call("link_many", 2, numbered("", sys(unix.SYS_LINKAT, cwd, oldPath(File), dir, nth, null))...),
	call("stat_many", 2, numbered("", sys(unix.SYS_NEWFSTATAT, fullDir, nth, buffer, null))...),
	call("unlink_many", 4, numbered("", sys(unix.SYS_UNLINKAT, fullDir, nth, null))...),
	call("move_many", 2, numbered("", sys(unix.SYS_RENAMEAT, fullDir.as("from"), nth, dir.as("to"), nth))...),
	call("setxattr_many", 3, numbered("user.",
		sys(unix.SYS_FSETXATTR, anyFD, nth, buffer, number("size", 65536, 0, 8, 200, 700, 2000), null))...),
	call("removexattr_many", 2, numbered("user.", sys(unix.SYS_FREMOVEXATTR, anyFD, nth))...).follows("setxattr_many"),
	call("write_many", 3, strided(sys(unix.SYS_PWRITE64, file, buffer, fixed(4096), nthBlock))...),
	call("allocate_many", 2, strided(sys(unix.SYS_FALLOCATE, file, null, nthBlock, fixed(4096)))...),
	call("punch_many", 2, strided(sys(unix.SYS_FALLOCATE, fullFile.on("aged/data", "aged/shreds"), punch, nthBlock,
		fixed(4096)))...),

	// It allocates what statfs calls free, then what it can of root's reserve, and gives some spare bytes back.
	call("fill_disk", 3,
		sys(unix.SYS_FSTATFS, file, record(120).as("statfs")), load(within("statfs", 8), 8).as("f_bsize"),
		load(within("statfs", 32), 8).as("f_bavail"),
		scaled(fixed(-mib), earlier("f_bavail"), earlier("f_bsize")).as("most"),
		add(ballast, earlier("most")).as("end"),
		sys(unix.SYS_FALLOCATE, again("fd"), null, ballast, earlier("most")),
		finally(sys(unix.SYS_FALLOCATE, again("fd"), null, earlier("end"), fixed(16*mib))),
		finally(sys(unix.SYS_FALLOCATE, again("fd"), punch, ballast,
			number("spare", anywhere, 0, 16*kib, 128*kib, mib).exact()))),
}
