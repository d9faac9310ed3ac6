package spec

// bufferSize is the executor's scratch memory for each thread.
const bufferSize = 256 << 10

func descriptor(o Object) Param { return Param{Name: "fd", Kind: Descriptor, Object: o} }
func oldPath(o Object) Param    { return Param{Name: "path", Kind: OldPath, Object: o} }
func newPath(o Object) Param    { return Param{Name: "path", Kind: NewPath, Object: o} }
func fixed(value int64) Param   { return Param{Kind: Fixed, Min: value} }

func removed(p Param) Param {
	p.Removes = true
	return p
}

func number(name string, limit int64, likely ...int64) Param {
	return Param{Name: name, Kind: Number, Max: limit, Likely: likely}
}

func oneOf(name string, constants ...Constant) Param {
	return Param{Name: name, Kind: Flags, OneOf: constants}
}

func anyOf(name string, constants ...Constant) Param {
	return Param{Name: name, Kind: Flags, AnyOf: constants}
}

const (
	atFDCWD    = -100
	oCreat     = 0o100
	oDirectory = 0o200000
)

var (
	file, dir, anyFD = descriptor(File), descriptor(Dir), descriptor(File | Dir)

	buffer = Param{Kind: Buffer}
	cwd    = fixed(atFDCWD)
	null   = fixed(0)

	// Few values, so that threads meet on the same pages and extents.
	count  = number("count", bufferSize, 1, 100, 512, 4096, 4096, 5000, 8192, 16384, 65536)
	offset = number("offset", 1<<40, 0, 0, 0, 100, 4096, 4096, 8192, 12000, 65536, 1<<20)
	length = number("length", 1<<40, 0, 100, 4096, 4096, 5000, 8192, 65536, 1<<20)
	owner  = number("id", 1<<32-2, 0, 1, 1000, 70000)
	mode   = Param{Name: "mode", Kind: Number, Max: 0o7777, Likely: []int64{0o644, 0o755, 0o600, 0o2755, 0o4755}, Octal: true}

	target    = Param{Name: "target", Kind: Text, Texts: []string{"a", "b", ".", "a-target-that-is-too-long-to-be-stored-within-an-ext4-inode-itself"}}
	xattr     = Param{Name: "name", Kind: Text, Texts: []string{"user.a", "user.b", "trusted.c"}}
	xattrSize = number("size", 65536, 0, 8, 100, 1000, 3000)

	openFlags = Param{
		Name: "flags", Kind: Flags,
		OneOf: []Constant{{"O_RDWR", 2}, {"O_RDWR", 2}, {"O_RDWR", 2}, {"O_RDWR", 2}, {"O_WRONLY", 1}, {"O_RDONLY", 0}},
		AnyOf: []Constant{
			{"O_CREAT", oCreat}, {"O_EXCL", 0o200}, {"O_TRUNC", 0o1000}, {"O_APPEND", 0o2000},
			{"O_SYNC", 0o4010000}, {"O_DSYNC", 0o10000}, {"O_DIRECT", 0o40000}, {"O_NOATIME", 0o1000000},
		},
	}
	whence = oneOf("whence", Constant{"SEEK_SET", 0}, Constant{"SEEK_CUR", 1}, Constant{"SEEK_END", 2},
		Constant{"SEEK_DATA", 3}, Constant{"SEEK_HOLE", 4})
	fallocateMode = Param{
		Name: "mode", Kind: Flags,
		OneOf: []Constant{
			{"0", 0}, {"0", 0}, {"FALLOC_FL_PUNCH_HOLE", 2}, {"FALLOC_FL_COLLAPSE_RANGE", 8},
			{"FALLOC_FL_ZERO_RANGE", 0x10}, {"FALLOC_FL_INSERT_RANGE", 0x20},
		},
		AnyOf: []Constant{{"FALLOC_FL_KEEP_SIZE", 1}},
	}
	advice = oneOf("advice", Constant{"POSIX_FADV_NORMAL", 0}, Constant{"POSIX_FADV_RANDOM", 1}, Constant{"POSIX_FADV_SEQUENTIAL", 2},
		Constant{"POSIX_FADV_WILLNEED", 3}, Constant{"POSIX_FADV_DONTNEED", 4}, Constant{"POSIX_FADV_NOREUSE", 5})
	syncFlags = anyOf("flags", Constant{"SYNC_FILE_RANGE_WAIT_BEFORE", 1}, Constant{"SYNC_FILE_RANGE_WRITE", 2},
		Constant{"SYNC_FILE_RANGE_WAIT_AFTER", 4})
	xattrFlags = oneOf("flags", Constant{"0", 0}, Constant{"0", 0}, Constant{"XATTR_CREATE", 1}, Constant{"XATTR_REPLACE", 2})
)
