// SPDX-License-Identifier: GPL-2.0
/* What a target may have besides its mount: a special folder to work in, an overlay, swap space or further disks. */

#include <linux/btrfs.h>
#include <linux/errno.h>
#include <linux/fcntl.h>
#include <linux/fs.h>
#include <linux/fscrypt.h>

#include "executor.h"

#define FOLDER		"special"
#define MERGED		"merged"
#define SWAP_DISK	"/dev/fsrace1"

/* With these, a copy-up keeps hard links together, and a folder of the lower layer can be renamed. */
#define OVERLAY_OPTIONS	"lowerdir=lower,upperdir=upper,workdir=work,index=on,redirect_dir=on,metacopy=on"

static int wants(__u64 extras)
{
	return !!(program.mount_flags & extras);
}

static long ioctl_on(const char *path, long request, void *argument)
{
	long fd = SYSCALL(open, (long)path, O_RDONLY), result;

	if (fd < 0)
		return fd;
	result = SYSCALL(ioctl, fd, request, (long)argument);
	SYSCALL(close, fd);
	return result;
}

/* As udev would. A disk may be blank, and a stock kernel remembers what it held in the run before. */
void announce_disks(void)
{
	static const char control[] = "/dev/btrfs-control", prefix[] = "/dev/fsrace";
	static struct btrfs_ioctl_vol_args disk, every_disk;

	if (!wants(FSRACE_SCAN))
		return;
	ioctl_on(control, BTRFS_IOC_FORGET_DEV, &every_disk);
	copy((long)disk.name, (long)prefix, sizeof(prefix));
	for (int i = 1; i <= FSRACE_MORE_DISKS; i++) {
		disk.name[sizeof(prefix) - 1] = '0' + i;
		ioctl_on(control, BTRFS_IOC_SCAN_DEV, &disk);
	}
}

/* The key is all zeros, as is that of the programs' own calls. It lasts until the unmount. */
static long encrypt(int is_new)
{
	static union {
		struct fscrypt_add_key_arg head;
		char room[sizeof(struct fscrypt_add_key_arg) + FSCRYPT_MAX_KEY_SIZE];
	} key = { .head = { .key_spec.type = FSCRYPT_KEY_SPEC_TYPE_IDENTIFIER, .raw_size = FSCRYPT_MAX_KEY_SIZE } };
	static struct fscrypt_policy_v2 policy = {
		.version = FSCRYPT_POLICY_V2,
		.contents_encryption_mode = FSCRYPT_MODE_AES_256_XTS,
		.filenames_encryption_mode = FSCRYPT_MODE_AES_256_CTS,
	};
	long error = ioctl_on(".", FS_IOC_ADD_ENCRYPTION_KEY, &key);

	if (error || !is_new)
		return error;
	copy((long)policy.master_key_identifier, (long)key.head.key_spec.u.identifier, FSCRYPT_KEY_IDENTIFIER_SIZE);
	return ioctl_on(FOLDER, FS_IOC_SET_ENCRYPTION_POLICY, &policy);
}

static long fold_case(void)
{
	int flags = 0;
	long error = ioctl_on(FOLDER, FS_IOC_GETFLAGS, &flags);

	flags |= FS_CASEFOLD_FL;
	return error ?: ioctl_on(FOLDER, FS_IOC_SETFLAGS, &flags);
}

/* Returns whether it is new. An aged image has it already. */
static int make_folder(const char *name)
{
	return !SYSCALL(mkdir, (long)name, 0) && !SYSCALL(chmod, (long)name, 0777);
}

static long enter_special_folder(void)
{
	int is_new = make_folder(FOLDER);
	long error = wants(FSRACE_ENCRYPT) ? encrypt(is_new) : 0;

	if (!error && is_new && wants(FSRACE_CASEFOLD))
		error = fold_case();
	if (is_new)
		SYSCALL(sync, 0);
	return error ?: SYSCALL(chdir, (long)FOLDER);
}

static long enter_overlay(void)
{
	if (make_folder("lower") + make_folder("upper") + make_folder("work") + make_folder(MERGED))
		SYSCALL(sync, 0);
	if (wants(FSRACE_LOWER))
		return SYSCALL(chdir, (long)"lower");
	return SYSCALL(mount, (long)"overlay", (long)MERGED, (long)"overlay", 0, (long)OVERLAY_OPTIONS) ?:
	       SYSCALL(chdir, (long)MERGED);
}

/* As mkswap and swapon would. */
static long turn_swap_on(void)
{
	static struct { char boot[1024]; __u32 version, last_page; char rest[3054], magic[10]; } header = {
		.version = 1, .magic = { 'S', 'W', 'A', 'P', 'S', 'P', 'A', 'C', 'E', '2' },
	};
	long disk = SYSCALL(open, (long)SWAP_DISK, O_RDWR | O_SYNC);

	header.last_page = SYSCALL(lseek, disk, 0, SEEK_END) / sizeof(header) - 1;
	SYSCALL(pwrite64, disk, (long)&header, sizeof(header), 0);
	SYSCALL(close, disk);
	return SYSCALL(swapon, (long)SWAP_DISK, 0);
}

/* It starts in the root of the file system, and ends in the folder that programs work in. */
long set_up_extras(void)
{
	long error = wants(FSRACE_SWAP) ? turn_swap_on() : 0;

	if (!error && wants(FSRACE_ENCRYPT | FSRACE_CASEFOLD))
		error = enter_special_folder();
	if (!error && wants(FSRACE_OVERLAY | FSRACE_LOWER))
		error = enter_overlay();
	return error;
}

long take_down_extras(void)
{
	if (wants(FSRACE_SWAP))
		SYSCALL(swapoff, (long)SWAP_DISK);
	return wants(FSRACE_OVERLAY) ? SYSCALL(chdir, (long)"..") ?: unmount_when_idle(MERGED) : 0;
}
