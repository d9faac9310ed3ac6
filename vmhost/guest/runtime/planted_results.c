// SPDX-License-Identifier: GPL-2.0
/*
 * "plantedfs", whose files test the witnesses of results. A file is named "CASE racy" or "CASE twin", and
 * only the first has the bug. It holds one page, in memory and in a block of the disk after that of its head.
 * Zeros are an empty image. Any fallocate sets the size to its offset.
 */

#include <linux/bio.h>
#include <linux/blkdev.h>
#include <linux/fs.h>
#include <linux/fs_context.h>
#include <linux/slab.h>
#include <linux/uio.h>
#include <linux/wait_bit.h>

#include "host.h"

enum bug {
	APPEND,		/* an append finds the end before it has the lock */
	SHRINK,		/* so does a read */
	CHARGE,		/* two first writes both count the block */
	CLEAN,		/* fsync marks a file clean that was written meanwhile */
	BUSY,		/* a second fsync reports an I/O error */
	FLUSH,		/* fsync leaves its writes in the disk's cache */
	STALE,		/* a file grows into a block that nobody has zeroed */
	EARLY,		/* a write starts its own writeback, and fsync does not wait for that */
	TAIL,		/* a truncation leaves the bytes that it cuts off */
	BUGS,
};

static const char *const bug_names[BUGS] = {
	"append", "shrink", "charge", "clean", "busy", "flush", "stale", "early", "tail",
};

struct planted_file {
	struct mutex lock;
	struct inode *inode;
	struct page *head_page, *data_page;
	struct { u8 blocks; u32 size; } *head;
	bool dirty;
	atomic_t syncing;
	atomic_t writing;	/* requests that no call waits for */
	int number;	/* twice its bug, and 1 more if it is racy */
};

#define for_each_file(f, sb) for (struct planted_file *f = (sb)->s_fs_info, *end = f + 2 * BUGS; f < end; f++)

static bool has(const struct planted_file *f, enum bug bug)
{
	return f->number == 2 * bug + 1;
}

static sector_t sector_of(const struct planted_file *f, const struct page *page)
{
	return (2 * f->number + (page == f->data_page)) * PAGE_SECTORS;
}

static struct bio *request_for(struct planted_file *f, struct page *page, blk_opf_t how)
{
	struct bio *bio = bio_alloc(fsrace_disk(), 1, how, GFP_KERNEL);

	bio->bi_iter.bi_sector = sector_of(f, page);
	__bio_add_page(bio, page, PAGE_SIZE, 0);
	return bio;
}

static void transfer(struct planted_file *f, struct page *page, blk_opf_t how)
{
	struct bio *bio = request_for(f, page, how);

	submit_bio_wait(bio);
	bio_put(bio);
}

static void end_writing(struct bio *bio)
{
	if (atomic_dec_and_test(bio->bi_private))
		wake_up_var(bio->bi_private);
	bio_put(bio);
}

static void start_writing(struct planted_file *f)
{
	struct bio *bio = request_for(f, f->data_page, REQ_OP_WRITE);

	atomic_inc(&f->writing);
	bio->bi_private = &f->writing;
	bio->bi_end_io = end_writing;
	submit_bio(bio);
}

static bool writes_early(const struct planted_file *f)
{
	return f->number / 2 == EARLY;
}

static void write_back(struct planted_file *f)
{
	if (!f->dirty)
		return;
	if (!writes_early(f))
		transfer(f, f->data_page, REQ_OP_WRITE);
	else if (!has(f, EARLY))
		wait_var_event(&f->writing, !atomic_read(&f->writing));
	transfer(f, f->head_page, REQ_OP_WRITE | (has(f, FLUSH) ? 0 : REQ_PREFLUSH | REQ_FUA));
}

static void resize(struct planted_file *f, u32 size)
{
	WRITE_ONCE(f->head->size, size);
	i_size_write(f->inode, size);
	f->dirty = true;
}

/* With no setattr, a truncation only sets the inode's size. */
static void finish_truncation(struct planted_file *f)
{
	loff_t size = i_size_read(f->inode);

	if (size >= f->head->size)
		return;
	if (!has(f, TAIL))
		memset(page_address(f->data_page) + size, 0, PAGE_SIZE - size);
	resize(f, size);
}

/* Takes the lock, and returns the size: from before that if the file has @bug. */
static u32 lock_for_size(struct planted_file *f, enum bug bug)
{
	u32 early = READ_ONCE(f->head->size);

	mutex_lock(&f->lock);
	finish_truncation(f);
	return has(f, bug) ? early : f->head->size;
}

static ssize_t planted_read(struct kiocb *iocb, struct iov_iter *to)
{
	struct planted_file *f = file_inode(iocb->ki_filp)->i_private;
	u32 size = lock_for_size(f, SHRINK), at = min_t(loff_t, iocb->ki_pos, size);
	size_t copied = copy_to_iter(page_address(f->data_page) + at, size - at, to);

	mutex_unlock(&f->lock);
	iocb->ki_pos += copied;
	return copied;
}

static ssize_t planted_write(struct kiocb *iocb, struct iov_iter *from)
{
	struct planted_file *f = file_inode(iocb->ki_filp)->i_private;
	bool was_empty = !READ_ONCE(f->head->blocks);
	u32 size = lock_for_size(f, APPEND);
	u32 at = iocb->ki_flags & IOCB_APPEND ? size : min_t(loff_t, iocb->ki_pos, PAGE_SIZE);
	size_t copied = copy_from_iter(page_address(f->data_page) + at, PAGE_SIZE - at, from);

	WRITE_ONCE(f->head->blocks, has(f, CHARGE) ? f->head->blocks + was_empty : 1);
	iocb->ki_pos = at + copied;
	resize(f, max_t(u32, f->head->size, iocb->ki_pos));
	if (writes_early(f))
		start_writing(f);
	mutex_unlock(&f->lock);
	return copied;
}

static long planted_fallocate(struct file *file, int mode, loff_t offset, loff_t length)
{
	struct planted_file *f = file_inode(file)->i_private;
	u32 size = min_t(loff_t, offset, PAGE_SIZE), kept;

	mutex_lock(&f->lock);
	kept = min(size, f->head->size);
	if (!f->head->blocks) {
		blkdev_issue_discard(fsrace_disk(), sector_of(f, f->data_page), PAGE_SECTORS, GFP_KERNEL);
		transfer(f, f->data_page, REQ_OP_READ);
		WRITE_ONCE(f->head->blocks, 1);
	}
	if (!has(f, STALE))
		memset(page_address(f->data_page) + kept, 0, PAGE_SIZE - kept);
	resize(f, size);
	write_back(f);
	mutex_unlock(&f->lock);
	return 0;
}

static int planted_fsync(struct file *file, loff_t start, loff_t end, int only_data)
{
	struct planted_file *f = file_inode(file)->i_private;
	bool second = atomic_inc_return(&f->syncing) > 1;

	mutex_lock(&f->lock);
	write_back(f);
	if (has(f, CLEAN)) {
		mutex_unlock(&f->lock);
		mutex_lock(&f->lock);
	}
	f->dirty = false;
	mutex_unlock(&f->lock);
	atomic_dec(&f->syncing);
	return second && has(f, BUSY) ? -EIO : 0;
}

static struct dentry *lookup(struct inode *folder, struct dentry *dentry, unsigned int flags)
{
	for_each_file(f, folder->i_sb) {
		char name[32];

		snprintf(name, sizeof(name), "%s %s", bug_names[f->number / 2], f->number % 2 ? "racy" : "twin");
		if (!strcmp(name, dentry->d_name.name))
			return d_splice_alias(igrab(f->inode), dentry);
	}
	return ERR_PTR(-ENOENT);
}

static int list_nothing(struct file *file, struct dir_context *context)
{
	return 0;
}

static struct inode *make_inode(struct super_block *sb, int number, umode_t mode, const struct file_operations *its)
{
	struct inode *inode = new_inode(sb);

	if (!inode)
		panic("plantedfs: no memory");
	inode->i_ino = number;
	inode->i_mode = mode;
	inode->i_fop = its;
	return inode;
}

static void load(struct planted_file *f, struct super_block *sb)
{
	static const struct file_operations operations = {
		.read_iter = planted_read, .write_iter = planted_write, .llseek = generic_file_llseek,
		.fallocate = planted_fallocate, .fsync = planted_fsync,
	};

	mutex_init(&f->lock);
	f->number = f - (struct planted_file *)sb->s_fs_info;
	f->head_page = alloc_page(GFP_KERNEL | __GFP_NOFAIL);
	f->data_page = alloc_page(GFP_KERNEL | __GFP_NOFAIL);
	transfer(f, f->head_page, REQ_OP_READ);
	transfer(f, f->data_page, REQ_OP_READ);
	f->head = page_address(f->head_page);
	if (!f->head->blocks)
		clear_page(page_address(f->data_page));
	f->inode = make_inode(sb, 2 + f->number, S_IFREG | 0644, &operations);
	f->inode->i_private = f;
	i_size_write(f->inode, f->head->size);
}

static int fill_super(struct super_block *sb, struct fs_context *fc)
{
	static const struct inode_operations of_root = { .lookup = lookup };
	static const struct file_operations of_open_root = { .iterate_shared = list_nothing };
	struct inode *root = make_inode(sb, 1, S_IFDIR | 0755, &of_open_root);

	root->i_op = &of_root;
	sb->s_fs_info = kcalloc(2 * BUGS, sizeof(struct planted_file), GFP_KERNEL | __GFP_NOFAIL);
	for_each_file(f, sb)
		load(f, sb);
	sb->s_root = d_make_root(root);
	return sb->s_root ? 0 : -ENOMEM;
}

static int get_tree(struct fs_context *fc)
{
	return get_tree_nodev(fc, fill_super);
}

static int init_fs_context(struct fs_context *fc)
{
	static const struct fs_context_operations operations = { .get_tree = get_tree };

	fc->ops = &operations;
	return 0;
}

static void kill_sb(struct super_block *sb)
{
	for_each_file(f, sb) {
		write_back(f);
		iput(f->inode);
	}
	kill_anon_super(sb);
}

static int __init register_plantedfs(void)
{
	static struct file_system_type type = { .name = "plantedfs", .init_fs_context = init_fs_context, .kill_sb = kill_sb };

	return register_filesystem(&type);
}
fs_initcall(register_plantedfs);
