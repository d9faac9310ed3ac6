// SPDX-License-Identifier: GPL-2.0
/* Planted uses after free, each with its correct twin. planted.h says how they are run. */

#include <linux/mutex.h>
#include <linux/slab.h>

#include "planted.h"

struct planted_frees {
	struct mutex mutex;
};

#define SIDE(name, side) \
	static noinline void planted_##name##_##side(struct planted_frees *p, bool racy)

static PLANTED_CASES(planted_frees) cases[] = {
	{ "" },
};

int run_planted_free(struct planted_frees *p, const struct planted_request *request)
{
	return RUN_CASE(cases, p, request);
}

struct planted_frees *new_planted_frees(void)
{
	struct planted_frees *p = kzalloc(sizeof(*p), GFP_KERNEL | __GFP_NOFAIL);

	mutex_init(&p->mutex);
	return p;
}
