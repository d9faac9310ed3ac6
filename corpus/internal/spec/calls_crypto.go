package spec

import "golang.org/x/sys/unix"

// A struct fscrypt_add_key_arg with the executor's key, which is all zeros. The kernel fills in its identifier.
var key = record(80+64, u32(0, fixed(unix.FSCRYPT_KEY_SPEC_TYPE_IDENTIFIER)), u32(40, fixed(64))).as("key")

// onKey names that key to an ioctl whose struct begins as that one does.
func onKey(request, size int64) []Step {
	const specifierSize = 40
	return []Step{
		opening("root", literal("."), unix.O_DIRECTORY), ioctl(earlier("root"), unix.FS_IOC_ADD_ENCRYPTION_KEY, key),
		move(record(size).as("named"), within("key", 0), fixed(specifierSize)),
		ioctl(earlier("root"), request, within("named", 0)),
	}
}

var keyCalls = []*Syscall{
	// Files that are not in use are locked for a while.
	call("remove_key", 6, append(onKey(unix.FS_IOC_REMOVE_ENCRYPTION_KEY_ALL_USERS, 64), linger,
		finally(ioctl(earlier("root"), unix.FS_IOC_ADD_ENCRYPTION_KEY, within("key", 0))), closing("root"))...),
	call("key_status", 1, append(onKey(unix.FS_IOC_GET_ENCRYPTION_KEY_STATUS, 128), closing("root"))...),
	call("get_policy", 1, ioctl(anyFD, unix.FS_IOC_GET_ENCRYPTION_POLICY_EX, record(32, u64(0, fixed(24))))),
	call("get_nonce", 1, ioctl(anyFD, unix.FS_IOC_GET_ENCRYPTION_NONCE, buffer)),
}

// onVerityFile opens a file only for reading, since fs-verity allows nothing else.
func onVerityFile(name string, weight int, step Step) *Syscall {
	return call(name, weight, opening("file", oldPath(File), unix.O_RDONLY), step, closing("file")).needsFilesClosed()
}

var verityCalls = []*Syscall{
	onVerityFile("verity_enable", 6, ioctl(earlier("file"), unix.FS_IOC_ENABLE_VERITY, record(128, u32(0, fixed(1)),
		u32(4, oneOf("hash", c("FS_VERITY_HASH_ALG_SHA256", 1), c("FS_VERITY_HASH_ALG_SHA512", 2))),
		u32(8, number("block_size", 65536, 1024, 4096, 4096).exact())))),
	onVerityFile("verity_read", 4, sys(unix.SYS_PREAD64, earlier("file"), buffer, count, offset)).follows("verity_enable"),
	onVerityFile("verity_measure", 1,
		ioctl(earlier("file"), unix.FS_IOC_MEASURE_VERITY, record(4+64, u16(2, fixed(64))))).follows("verity_enable"),
	onVerityFile("verity_metadata", 1, ioctl(earlier("file"), unix.FS_IOC_READ_VERITY_METADATA, record(40,
		u64(0, oneOf("type", c("FS_VERITY_METADATA_TYPE_MERKLE_TREE", 1), c("FS_VERITY_METADATA_TYPE_DESCRIPTOR", 2))),
		u64(16, fixed(BufferSize)), u64(24, buffer)))).follows("verity_enable"),
}
