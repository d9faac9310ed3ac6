package spec

import "golang.org/x/sys/unix"

// Syscalls is every call that a program can make. Stored programs refer to
// these by name, so a name keeps its arguments for good.
var Syscalls = []*Syscall{
	// Opening and closing
	{Name: "open", Number: unix.SYS_OPEN, Weight: 8, Params: []Param{newPath(File), openFlags, mode}, Returns: File, CreatesIf: oCreat},
	{Name: "opendir", Number: unix.SYS_OPEN, Weight: 2, Params: []Param{oldPath(Dir), fixed(oDirectory)}, Returns: Dir},
	{Name: "dup", Number: unix.SYS_DUP, Weight: 1, Params: []Param{file}, Returns: File},
	{Name: "close", Number: unix.SYS_CLOSE, Weight: 2, Params: []Param{removed(anyFD)}},

	// Data
	{Name: "read", Number: unix.SYS_READ, Weight: 3, Params: []Param{file, buffer, count}},
	{Name: "write", Number: unix.SYS_WRITE, Weight: 8, Params: []Param{file, buffer, count}},
	{Name: "pread", Number: unix.SYS_PREAD64, Weight: 4, Params: []Param{file, buffer, count, offset}},
	{Name: "pwrite", Number: unix.SYS_PWRITE64, Weight: 8, Params: []Param{file, buffer, count, offset}},
	{Name: "lseek", Number: unix.SYS_LSEEK, Weight: 2, Params: []Param{anyFD, offset, whence}},
	{Name: "sendfile", Number: unix.SYS_SENDFILE, Weight: 2, Params: []Param{file, file, null, count}},
	{Name: "copy_file_range", Number: unix.SYS_COPY_FILE_RANGE, Weight: 2, Params: []Param{file, null, file, null, count, null}},
	{Name: "truncate", Number: unix.SYS_TRUNCATE, Weight: 2, Params: []Param{oldPath(File), length}},
	{Name: "ftruncate", Number: unix.SYS_FTRUNCATE, Weight: 4, Params: []Param{file, length}},
	{Name: "fallocate", Number: unix.SYS_FALLOCATE, Weight: 5, Params: []Param{file, fallocateMode, offset, length}},
	{Name: "fadvise", Number: unix.SYS_FADVISE64, Weight: 3, Params: []Param{file, offset, length, advice}},
	{Name: "readahead", Number: unix.SYS_READAHEAD, Weight: 1, Params: []Param{file, offset, count}},

	// Writing back
	{Name: "fsync", Number: unix.SYS_FSYNC, Weight: 5, Params: []Param{anyFD}},
	{Name: "fdatasync", Number: unix.SYS_FDATASYNC, Weight: 2, Params: []Param{file}},
	{Name: "sync_file_range", Number: unix.SYS_SYNC_FILE_RANGE, Weight: 2, Params: []Param{file, offset, length, syncFlags}},
	{Name: "syncfs", Number: unix.SYS_SYNCFS, Weight: 3, Params: []Param{anyFD}},
	{Name: "sync", Number: unix.SYS_SYNC, Weight: 1},

	// Names
	{Name: "mkdir", Number: unix.SYS_MKDIR, Weight: 3, Params: []Param{newPath(Dir), mode}},
	{Name: "rmdir", Number: unix.SYS_RMDIR, Weight: 1, Params: []Param{removed(oldPath(Dir))}},
	{Name: "link", Number: unix.SYS_LINK, Weight: 2, Params: []Param{oldPath(File), newPath(File)}},
	{Name: "symlink", Number: unix.SYS_SYMLINK, Weight: 1, Params: []Param{target, newPath(Symlink)}},
	{Name: "readlink", Number: unix.SYS_READLINK, Weight: 1, Params: []Param{oldPath(Symlink), buffer, fixed(4096)}},
	{Name: "unlink", Number: unix.SYS_UNLINK, Weight: 3, Params: []Param{removed(oldPath(File | Symlink))}},
	{Name: "rename", Number: unix.SYS_RENAME, Weight: 3, Params: []Param{removed(oldPath(File | Symlink)), newPath(File)}},
	{Name: "renamedir", Number: unix.SYS_RENAME, Weight: 1, Params: []Param{removed(oldPath(Dir)), newPath(Dir)}},
	{Name: "exchange", Number: unix.SYS_RENAMEAT2, Weight: 1, Params: []Param{cwd, oldPath(Anything), cwd, oldPath(Anything), fixed(unix.RENAME_EXCHANGE)}},
	{Name: "getdents", Number: unix.SYS_GETDENTS64, Weight: 2, Params: []Param{dir, buffer, count}},

	// Attributes
	{Name: "stat", Number: unix.SYS_STAT, Weight: 4, Params: []Param{oldPath(Anything), buffer}},
	{Name: "lstat", Number: unix.SYS_LSTAT, Weight: 1, Params: []Param{oldPath(Anything), buffer}},
	{Name: "fstat", Number: unix.SYS_FSTAT, Weight: 3, Params: []Param{anyFD, buffer}},
	{Name: "statfs", Number: unix.SYS_STATFS, Weight: 2, Params: []Param{oldPath(Anything), buffer}},
	{Name: "chmod", Number: unix.SYS_CHMOD, Weight: 2, Params: []Param{oldPath(File | Dir), mode}},
	{Name: "fchmod", Number: unix.SYS_FCHMOD, Weight: 1, Params: []Param{anyFD, mode}},
	{Name: "chown", Number: unix.SYS_CHOWN, Weight: 1, Params: []Param{oldPath(File | Dir), owner, owner}},
	{Name: "fchown", Number: unix.SYS_FCHOWN, Weight: 1, Params: []Param{anyFD, owner, owner}},
	{Name: "touch", Number: unix.SYS_UTIMENSAT, Weight: 1, Params: []Param{cwd, oldPath(Anything), null, null}},
	{Name: "setxattr", Number: unix.SYS_SETXATTR, Weight: 3, Params: []Param{oldPath(File | Dir), xattr, buffer, xattrSize, xattrFlags}},
	{Name: "getxattr", Number: unix.SYS_GETXATTR, Weight: 1, Params: []Param{oldPath(File | Dir), xattr, buffer, fixed(4096)}},
	{Name: "listxattr", Number: unix.SYS_LISTXATTR, Weight: 1, Params: []Param{oldPath(File | Dir), buffer, fixed(4096)}},
	{Name: "removexattr", Number: unix.SYS_REMOVEXATTR, Weight: 1, Params: []Param{oldPath(File | Dir), xattr}},
}
