package spec

import (
	"slices"

	"golang.org/x/sys/unix"
)

// Each of these calls sets up a context of its own, submits one request, waits
// for it and returns its result. The other threads go on meanwhile.

// Once a descriptor is closed, its number may come to stand for a ring or a pipe of
// another call's, on which a request would never end. So the wait has a limit.
var patience = record(16, u64(0, fixed(200)))

// aio submits a struct iocb with these fields.
func aio(fields ...Field) []Step {
	context := earlier("context")
	return []Step{
		sys(unix.SYS_IO_SETUP, fixed(1), record(8).as("id")), load(within("id", 0), 8).as("context"),
		sys(unix.SYS_IO_SUBMIT, context, fixed(1), pointer(record(64, fields...))),
		sys(unix.SYS_IO_GETEVENTS, context, fixed(1), fixed(1), record(32).as("event"), patience),
		load(within("event", 16), 8), finally(sys(unix.SYS_IO_DESTROY, context)),
	}
}

// uring submits a struct io_uring_sqe with these fields.
func uring(fields ...Field) []Step {
	const sqes, page, getEvents, extArg = 0x10000000, 4096, 1, 8
	ring := earlier("ring")
	mapped := func(offset int64) Step {
		return sys(unix.SYS_MMAP, null, fixed(page), fixed(unix.PROT_READ|unix.PROT_WRITE), fixed(unix.MAP_SHARED),
			ring, fixed(offset))
	}
	return []Step{
		sys(unix.SYS_IO_URING_SETUP, fixed(1), record(120).as("params")).as("ring"), mapped(0).as("queues"),
		mapped(sqes).as("entries"),
		move(earlier("entries"), record(64, append(fields, u8(1, anyOf("sqe_flags", c("IOSQE_ASYNC", 0x10))))...),
			fixed(64)),
		load(within("params", 44), 4).as("sq_off.tail"), add(earlier("queues"), earlier("sq_off.tail")).as("tail"),
		store(earlier("tail"), fixed(1), 4),
		sys(unix.SYS_IO_URING_ENTER, ring, fixed(1), fixed(1), fixed(getEvents|extArg), record(24, u64(16, patience)),
			fixed(24)),
		load(within("params", 100), 4).as("cq_off.cqes"), add(earlier("queues"), earlier("cq_off.cqes")).as("cqe"),
		add(earlier("cqe"), fixed(8)).as("res"), load(earlier("res"), 4),
		finally(sys(unix.SYS_MUNMAP, earlier("queues"), fixed(page))),
		finally(sys(unix.SYS_MUNMAP, earlier("entries"), fixed(page))), closing("ring"),
	}
}

// directly runs steps on a descriptor labelled "file", which is open for direct I/O.
func directly(steps []Step) []Step {
	return slices.Concat([]Step{opening("file", oldPath(File), unix.O_RDWR|unix.O_DIRECT)}, steps,
		[]Step{closing("file")})
}

var (
	aioTransfer   = u16(16, oneOf("op", c("IOCB_CMD_PREAD", 0), c("IOCB_CMD_PWRITE", 1), c("IOCB_CMD_PWRITE", 1)))
	uringTransfer = u8(0, oneOf("op", c("IORING_OP_READ", 22), c("IORING_OP_WRITE", 23), c("IORING_OP_WRITE", 23)))
)

var asyncCalls = []*Syscall{
	call("aio", 1, aio(u32(20, file), aioTransfer, u64(24, buffer), u64(32, count), u64(40, offset),
		u32(12, rwFlags))...),
	call("aio_direct", 5, directly(aio(u32(20, earlier("file")), aioTransfer, u64(24, buffer), u64(32, wholeCount),
		u64(40, wholeOffset), u32(12, rwFlags)))...),
	call("aio_fsync", 1, aio(u32(20, file), u16(16, oneOf("op", c("IOCB_CMD_FSYNC", 2), c("IOCB_CMD_FDSYNC", 3))))...),
	call("uring", 3, uring(u32(4, file), uringTransfer, u64(16, buffer), u32(24, count), u64(8, offset))...),
	call("uring_direct", 2, directly(uring(u32(4, earlier("file")), uringTransfer, u64(16, buffer), u32(24, wholeCount),
		u64(8, wholeOffset)))...),
	call("uring_fsync", 1, uring(u32(4, file), u8(0, fixed(3)))...),
	call("uring_fallocate", 1,
		uring(u32(4, file), u8(0, fixed(17)), u32(24, fallocateMode), u64(8, wholeOffset), u64(16, wholeCount))...),
}
