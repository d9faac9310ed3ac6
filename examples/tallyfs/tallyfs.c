// SPDX-License-Identifier: GPL-2.0
/*
 * A file system with a planted race, to show `fsrace fuzz --module`. Its disk says only
 * how many inodes it may have, and its files live in the page cache. It builds with Linux 6.12 to 7.3.
 */

#include <linux/buffer_head.h>
#include <linux/fs_context.h>
#include <linux/module.h>
#include <linux/pagemap.h>
#include <linux/slab.h>
#include <linux/statfs.h>
#include <linux/version.h>

#define TALLYFS_MAGIC 0x746c6c79

struct tallyfs_info {
	spinlock_t lock;
	unsigned long total_inodes;
	unsigned long free_inodes;	/* protected by lock */
	unsigned long last_ino;		/* likewise */
};

static const struct inode_operations tallyfs_dir_operations;

static const struct file_operations tallyfs_file_operations = {
	.read_iter = generic_file_read_iter,
	.write_iter = generic_file_write_iter,
	.llseek = generic_file_llseek,
	.fsync = noop_fsync,
};

/* Returns 0 if none is free. */
static unsigned long tallyfs_take_ino(struct tallyfs_info *info)
{
	unsigned long ino = 0;

	spin_lock(&info->lock);
	if (info->free_inodes) {
		info->free_inodes--;
		ino = ++info->last_ino;
	}
	spin_unlock(&info->lock);
	return ino;
}

static struct inode *tallyfs_new_inode(struct super_block *sb, struct inode *dir, umode_t mode)
{
	unsigned long ino = tallyfs_take_ino(sb->s_fs_info);
	struct inode *inode = ino ? new_inode(sb) : NULL;

	if (!inode)
		return NULL;
	inode->i_ino = ino;
	inode_init_owner(&nop_mnt_idmap, inode, dir, mode);
	simple_inode_init_ts(inode);
	if (S_ISDIR(mode)) {
		inode->i_op = &tallyfs_dir_operations;
		inode->i_fop = &simple_dir_operations;
	} else {
		inode->i_fop = &tallyfs_file_operations;
		inode->i_mapping->a_ops = &ram_aops;
		mapping_set_unevictable(inode->i_mapping);
	}
	return inode;
}

static void tallyfs_evict_inode(struct inode *inode)
{
	struct tallyfs_info *info = inode->i_sb->s_fs_info;

	truncate_inode_pages_final(&inode->i_data);
	clear_inode(inode);
	/* The planted race: this needs info->lock, and fix.patch takes it. */
	info->free_inodes++;
}

/* The dentry is all that names a file, so it stays until the file is unlinked or the file system unmounted. */
#if LINUX_VERSION_CODE >= KERNEL_VERSION(6, 19, 0)
static void tallyfs_pin(struct dentry *dentry, struct inode *inode)
{
	d_make_persistent(dentry, inode);
}

static void tallyfs_unpin_all(struct dentry *root)
{
}
#else
static void tallyfs_pin(struct dentry *dentry, struct inode *inode)
{
	d_instantiate(dentry, inode);
	dget(dentry);
}

static void tallyfs_unpin_all(struct dentry *root)
{
	struct dentry *dentry;
	struct hlist_node *next;

	hlist_for_each_entry_safe(dentry, next, &root->d_children, d_sib) {
		if (simple_positive(dentry))
			dput(dentry);
	}
}
#endif

#if LINUX_VERSION_CODE >= KERNEL_VERSION(7, 3, 0)
static int tallyfs_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode)
#else
static int tallyfs_create(struct mnt_idmap *idmap, struct inode *dir, struct dentry *dentry, umode_t mode, bool excl)
#endif
{
	struct inode *inode = tallyfs_new_inode(dir->i_sb, dir, mode | S_IFREG);

	if (!inode)
		return -ENOSPC;
	tallyfs_pin(dentry, inode);
	return 0;
}

static const struct inode_operations tallyfs_dir_operations = {
	.create = tallyfs_create,
	.lookup = simple_lookup,
	.unlink = simple_unlink,
	.rename = simple_rename,
};

static int tallyfs_statfs(struct dentry *dentry, struct kstatfs *stats)
{
	struct tallyfs_info *info = dentry->d_sb->s_fs_info;

	stats->f_files = info->total_inodes;
	spin_lock(&info->lock);
	stats->f_ffree = info->free_inodes;
	spin_unlock(&info->lock);
	return simple_statfs(dentry, stats);
}

/* Nothing could find an unused inode again. */
static int tallyfs_drop_inode(struct inode *inode)
{
	return 1;
}

static const struct super_operations tallyfs_super_operations = {
	.statfs = tallyfs_statfs,
	.drop_inode = tallyfs_drop_inode,
	.evict_inode = tallyfs_evict_inode,
};

static int tallyfs_read_super(struct super_block *sb, struct tallyfs_info *info)
{
	struct buffer_head *bh = sb_bread(sb, 0);
	char text[32] = "";

	if (!bh)
		return -EIO;
	memcpy(text, bh->b_data, sizeof(text) - 1);
	brelse(bh);
	return sscanf(text, "tallyfs %lu", &info->total_inodes) == 1 ? 0 : -EINVAL;
}

static int tallyfs_fill_super(struct super_block *sb, struct fs_context *fc)
{
	struct tallyfs_info *info = kzalloc(sizeof(*info), GFP_KERNEL);
	int error;

	sb->s_fs_info = info;
	error = info ? tallyfs_read_super(sb, info) : -ENOMEM;
	if (error)
		return error;
	spin_lock_init(&info->lock);
	info->free_inodes = info->total_inodes;
	sb->s_magic = TALLYFS_MAGIC;
	sb->s_op = &tallyfs_super_operations;
	sb->s_root = d_make_root(tallyfs_new_inode(sb, NULL, S_IFDIR | 0755));
	return sb->s_root ? 0 : -ENOMEM;
}

static int tallyfs_get_tree(struct fs_context *fc)
{
	return get_tree_bdev(fc, tallyfs_fill_super);
}

static int tallyfs_init_fs_context(struct fs_context *fc)
{
	static const struct fs_context_operations operations = { .get_tree = tallyfs_get_tree };

	fc->ops = &operations;
	return 0;
}

static void tallyfs_kill_sb(struct super_block *sb)
{
	if (sb->s_root)
		tallyfs_unpin_all(sb->s_root);
	kill_block_super(sb);
	kfree(sb->s_fs_info);
}

static struct file_system_type tallyfs_type = {
	.owner = THIS_MODULE,
	.name = "tallyfs",
	.init_fs_context = tallyfs_init_fs_context,
	.kill_sb = tallyfs_kill_sb,
	.fs_flags = FS_REQUIRES_DEV,
};

static int __init tallyfs_init(void)
{
	return register_filesystem(&tallyfs_type);
}

static void __exit tallyfs_exit(void)
{
	unregister_filesystem(&tallyfs_type);
}

module_init(tallyfs_init);
module_exit(tallyfs_exit);
MODULE_DESCRIPTION("An example file system with a planted race");
MODULE_LICENSE("GPL");
