// SPDX-License-Identifier: GPL-2.0
/* Planted deadlocks, each with its correct twin. planted.h says how they are run. */

#include <linux/mutex.h>
#include <linux/slab.h>

#include "planted.h"

struct planted_deadlocks {
	struct mutex mutex;
};

#define SIDE(name, side) \
	static noinline void planted_##name##_##side(struct planted_deadlocks *p, bool racy)

static PLANTED_CASES(planted_deadlocks) cases[] = {
	{ "" },
};

int run_planted_deadlock(struct planted_deadlocks *p, const struct planted_request *request)
{
	return RUN_CASE(cases, p, request);
}

struct planted_deadlocks *new_planted_deadlocks(void)
{
	struct planted_deadlocks *p = kzalloc(sizeof(*p), GFP_KERNEL | __GFP_NOFAIL);

	mutex_init(&p->mutex);
	return p;
}
