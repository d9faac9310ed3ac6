// SPDX-License-Identifier: GPL-2.0
/* The log, from which the host judges results and contents. Unlike the trace it goes on to the end of a run. */

#include <linux/string.h>
#include <linux/uaccess.h>

#include "runtime.h"

/* Returns where the entry's bytes go, or NULL if there is no log or no room. From any context. */
static void *append(const struct fsrace_entry *entry)
{
	struct fsrace_log *log = &fsrace_shared->log;
	u64 size = sizeof(*entry) + ALIGN(entry->size, 8), end;

	if (!log->on)
		return NULL;
	end = atomic64_add_return(size, (atomic64_t *)&log->size);
	if (end > FSRACE_LOG_SIZE)
		return NULL;
	return memcpy(&log->bytes[end - size], entry, sizeof(*entry)) + sizeof(*entry);
}

void fsrace_log_call(enum fsrace_entry_kind kind, u32 call, long result)
{
	if (call == FSRACE_UNMOUNT)
		WRITE_ONCE(fsrace_shared->log.has_disk, 0);
	append(&(struct fsrace_entry){ kind, call, result });
}

void fsrace_log_disk(enum fsrace_entry_kind kind, u32 detail, u64 offset, const void *data, size_t size)
{
	void *to;

	if (!READ_ONCE(fsrace_shared->log.has_disk))
		return;
	to = append(&(struct fsrace_entry){ kind, detail, offset, size });
	if (to && size)
		memcpy(to, data, size);
}

void fsrace_log_for_executor(const void __user *its_entry, const void __user *bytes)
{
	struct fsrace_entry entry;
	void *to;

	fsrace_mute();
	to = copy_from_user(&entry, its_entry, sizeof(entry)) ? NULL : append(&entry);
	if (to && raw_copy_from_user(to, bytes, entry.size))
		panic("fsrace: the executor logs memory that it does not have");
	fsrace_unmute();
}

/* The root file system has all that it holds in the dentry cache, so it looks up only what it lacks. */
struct dentry *fsrace_lookup(struct inode *folder, struct dentry *dentry, unsigned int flags)
{
	char buffer[256], *path;
	void *to;

	if (fsrace_shared && fsrace_shared->log.on) {
		path = dentry_path_raw(dentry, buffer, sizeof(buffer));
		to = IS_ERR(path) ? NULL : append(&(struct fsrace_entry){ FSRACE_MISSED, .size = strlen(path) });
		if (to)
			memcpy(to, path, strlen(path));
	}
	return simple_lookup(folder, dentry, flags);
}
