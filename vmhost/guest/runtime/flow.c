// SPDX-License-Identifier: GPL-2.0
/* The calls that the compiler makes at functions and basic blocks, from any context. */

#include <linux/hash.h>

#include "runtime.h"

/* Whatever the function did before a branch, a call or a return is done by then. */
static __always_inline struct fsrace_context *settled(void)
{
	struct fsrace_context *ctx = fsrace_recording_scope();

	if (ctx && ctx->pending.size)
		fsrace_settle(ctx, true);
	return ctx;
}

HOOK(void, __tsan_func_entry, void *call_site)
{
	struct fsrace_context *ctx = settled();

	if (!ctx)
		return;
	fsrace_visit(ctx, (unsigned long)call_site);
	/* Our frame starts with the pointer to that of the function which is entered. */
	fsrace_emit(ctx, FSRACE_CALL, fsrace_parkable(), *(unsigned long *)__builtin_frame_address(0), _RET_IP_,
		    (unsigned long)call_site);
	ctx->depth++;
	fsrace_pass(ctx, FSRACE_PER_FUNCTION);
}

/* Returns need no record: every record carries its depth. */
HOOK(void, __tsan_func_exit, void)
{
	struct fsrace_context *ctx = settled();

	if (!ctx || !ctx->depth)
		return;
	/* Some sequence reads are never checked. None outlives its system call. */
	if (!--ctx->depth)
		ctx->seq_reader = false;
}

/*
 * An edge is recorded unless its slot shows that it was already. Two edges that
 * share a slot are recorded more than once, so none is ever lost.
 */
HOOK(void, __sanitizer_cov_trace_pc, void)
{
	struct fsrace_context *ctx = settled();
	u32 from, to = _RET_IP_;
	u64 edge, *slot;

	if (!ctx)
		return;
	fsrace_pass(ctx, FSRACE_PER_BLOCK);
	from = ctx->block;
	ctx->block = to;
	edge = (u64)from << 32 | to;
	slot = &fsrace_shared->edges[hash_64(edge, ilog2(FSRACE_EDGE_SLOTS))];
	if (likely(*slot == edge))
		return;
	*slot = edge;
	fsrace_emit(ctx, FSRACE_EDGE, 0, from, 0, to);
}
