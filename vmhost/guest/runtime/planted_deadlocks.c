// SPDX-License-Identifier: GPL-2.0
/*
 * Planted deadlocks, each with its correct twin. planted.h says how they are run.
 *
 * The rule is that the mutex comes first. The racy side a breaks it, which does no
 * harm unless the other sides come, in their order, just before it takes the mutex.
 */

#include <linux/completion.h>
#include <linux/mutex.h>
#include <linux/pagemap.h>
#include <linux/percpu-rwsem.h>
#include <linux/semaphore.h>
#include <linux/slab.h>
#include <linux/wait_bit.h>
#include <linux/workqueue.h>

#include "planted.h"

struct planted_deadlocks {
	struct mutex mutex, inner_mutex;
	struct rw_semaphore rwsem;
	struct percpu_rw_semaphore percpu_rwsem;
	struct semaphore semaphore;
	struct folio *folio;
	unsigned long bits;
	spinlock_t spinlock;
	wait_queue_head_t queue;
	struct completion loaded;
	struct work_struct work;
	struct lockdep_map handles_map;
	atomic_t users, handles;
	bool loading, range_is_taken, committing;
	long updates;
};

#define SIDE(name, side) \
	static noinline void planted_##name##_##side(struct planted_deadlocks *p, bool racy)

#define MUTEX(s) LOCKED(mutex_lock, mutex_unlock, &p->mutex, s)

#define BREAKS_THE_RULE(name, INNER)						\
	SIDE(name, a) { if (racy) INNER(MUTEX(p->updates++)); else MUTEX(INNER(p->updates++)); }

#define CROSSED(name, INNER_OF_A, INNER_OF_B)					\
	BREAKS_THE_RULE(name, INNER_OF_A)					\
	SIDE(name, b) { MUTEX(INNER_OF_B(p->updates++)); }

/* Locks. */

#define INNER_MUTEX(s)	LOCKED(mutex_lock, mutex_unlock, &p->inner_mutex, s)
#define READING(s)	LOCKED(down_read, up_read, &p->rwsem, s)
#define WRITING(s)	LOCKED(down_write, up_write, &p->rwsem, s)
#define PERCPU_READING(s) LOCKED(percpu_down_read, percpu_up_read, &p->percpu_rwsem, s)
#define PERCPU_WRITING(s) LOCKED(percpu_down_write, percpu_up_write, &p->percpu_rwsem, s)
#define FOLIO(s)	LOCKED(folio_lock, folio_unlock, p->folio, s)
#define SEMAPHORE(s)	LOCKED(down, up, &p->semaphore, s)
#define BIT_3(s) \
	do { wait_on_bit_lock(&p->bits, 3, TASK_UNINTERRUPTIBLE); s; clear_and_wake_up_bit(3, &p->bits); } while (0)

CROSSED(crossed_mutex, INNER_MUTEX, INNER_MUTEX)
CROSSED(crossed_reader, WRITING, READING)
CROSSED(crossed_percpu, PERCPU_READING, PERCPU_WRITING)
CROSSED(crossed_folio, FOLIO, FOLIO)
CROSSED(crossed_semaphore, SEMAPHORE, SEMAPHORE)
CROSSED(crossed_bit, BIT_3, BIT_3)

/* Two readers may cross, until a writer queues between them. */
BREAKS_THE_RULE(queued_writer, READING)
SIDE(queued_writer, b) { WRITING(p->updates++); }
SIDE(queued_writer, c) { MUTEX(READING(keep(p->updates))); }

/* Waits, of which no lock's annotation tells. */

static noinline bool try_range(struct planted_deadlocks *p)
{
	guard(spinlock)(&p->spinlock);
	if (p->range_is_taken)
		return false;
	p->range_is_taken = true;
	return true;
}

static noinline void unlock_range(struct planted_deadlocks *p)
{
	LOCKED(spin_lock, spin_unlock, &p->spinlock, p->range_is_taken = false);
	wake_up(&p->queue);
}

#define RANGE(s) do { wait_event(p->queue, try_range(p)); s; unlock_range(p); } while (0)

CROSSED(crossed_range, RANGE, RANGE)

#define USING(s)	do { atomic_inc(&p->users); s; if (atomic_dec_and_test(&p->users)) wake_up(&p->queue); } while (0)
#define DRAINED(s)	do { wait_event(p->queue, !atomic_read(&p->users)); s; } while (0)

CROSSED(drained_counter, USING, DRAINED)

#define LOADING(s)								\
	do {									\
		reinit_completion(&p->loaded);					\
		WRITE_ONCE(p->loading, true);					\
		s;								\
		WRITE_ONCE(p->loading, false);					\
		complete_all(&p->loaded);					\
	} while (0)
#define LOADED(s)	do { if (READ_ONCE(p->loading)) wait_for_completion(&p->loaded); s; } while (0)

CROSSED(awaited_load, LOADING, LOADED)

static void planted_updater(struct work_struct *work)
{
	struct planted_deadlocks *p = container_of(work, struct planted_deadlocks, work);

	MUTEX(p->updates++);
}
SIDE(flushed_work, a)
{
	mutex_lock(&p->mutex);
	p->updates++;
	if (racy)
		flush_work(&p->work);
	mutex_unlock(&p->mutex);
	if (!racy)
		flush_work(&p->work);
}
SIDE(flushed_work, b) { schedule_work(&p->work); }

/* A journal. Its commit waits for the open handles, and a new handle waits for the commit. */

static noinline void wait_for_commit(struct planted_deadlocks *p)
{
	rwsem_acquire(&p->handles_map, 0, 0, _THIS_IP_);
	rwsem_release(&p->handles_map, _THIS_IP_);
	wait_event(p->queue, !READ_ONCE(p->committing));
}

static __always_inline void begin_handle(struct planted_deadlocks *p)
{
	for (atomic_inc(&p->handles); READ_ONCE(p->committing); atomic_inc(&p->handles)) {
		atomic_dec(&p->handles);
		wake_up(&p->queue);
		wait_for_commit(p);
	}
	rwsem_acquire_read(&p->handles_map, 0, 0, _THIS_IP_);
}

static __always_inline void end_handle(struct planted_deadlocks *p)
{
	rwsem_release(&p->handles_map, _THIS_IP_);
	atomic_dec(&p->handles);
	wake_up(&p->queue);
}

#define HANDLE(s) LOCKED(begin_handle, end_handle, p, s)

BREAKS_THE_RULE(journal, HANDLE)
SIDE(journal, b)
{
	WRITE_ONCE(p->committing, true);
	wait_event(p->queue, !atomic_read(&p->handles));
	WRITE_ONCE(p->committing, false);
	wake_up(&p->queue);
}
SIDE(journal, c) { MUTEX(HANDLE(p->updates++)); }

static PLANTED_CASES(planted_deadlocks) cases[] = {
	CASE(crossed_mutex), CASE(crossed_reader), CASE(crossed_percpu), CASE(crossed_folio),
	CASE(crossed_semaphore), CASE(crossed_bit), CASE3(queued_writer), CASE(crossed_range),
	CASE(drained_counter), CASE(awaited_load), CASE(flushed_work), CASE3(journal),
};

int run_planted_deadlock(struct planted_deadlocks *p, const struct planted_request *request)
{
	return RUN_CASE(cases, p, request);
}

struct planted_deadlocks *new_planted_deadlocks(void)
{
	static struct lock_class_key handles_key;
	struct planted_deadlocks *p = kzalloc(sizeof(*p), GFP_KERNEL | __GFP_NOFAIL);

	mutex_init(&p->mutex);
	mutex_init(&p->inner_mutex);
	init_rwsem(&p->rwsem);
	sema_init(&p->semaphore, 1);
	p->folio = folio_alloc(GFP_KERNEL | __GFP_NOFAIL, 0);
	spin_lock_init(&p->spinlock);
	init_waitqueue_head(&p->queue);
	init_completion(&p->loaded);
	INIT_WORK(&p->work, planted_updater);
	lockdep_init_map(&p->handles_map, "planted_handles", &handles_key, 0);
	atomic_set(&p->users, 0);
	atomic_set(&p->handles, 0);
	p->loading = p->range_is_taken = p->committing = false;
	return percpu_init_rwsem(&p->percpu_rwsem) ? NULL : p;
}
