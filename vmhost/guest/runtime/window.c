// SPDX-License-Identifier: GPL-2.0
/*
 * Where records go, and the slots at which something is due. A program's records fill the
 * buffer once. A workload's go round it, and its holds are armed as one window begins.
 * From any context.
 */

#include "runtime.h"

/* Slots from here on take the slow path. */
u32 fsrace_next_stop;

/* A processor waits for the debugger, so nobody's hold may end. */
bool fsrace_paused;

static u32 enough_records;

static void run_until(u32 slot)
{
	WRITE_ONCE(fsrace_next_stop, min3(slot, enough_records, fsrace_shared->pause_at - 1));
}

void fsrace_open_windows(void)
{
	/* No deadline wraps round to the latest, and so takes the same instructions. */
	enough_records = fsrace_shared->deadline - 1;
	run_until(fsrace_shared->stream.on ? 0 : FSRACE_MAX_RECORDS);
}

/* A hold puts the deadline off for its coda, and the last one brings it forward too. */
void fsrace_begin_coda(u32 records, bool last)
{
	u32 end = fsrace_shared->nr_records + records;

	enough_records = last ? end : max(enough_records, end);
	run_until(fsrace_next_stop);
}

bool fsrace_coda_is_over(void)
{
	return READ_ONCE(fsrace_shared->nr_records) > READ_ONCE(enough_records) &&
	       !atomic_read(&fsrace_open_holds);
}

/*
 * This takes the same instructions whatever the holds are, and whether or not they are
 * due. So a run that confirms a race still repeats the one that predicted it.
 */
static void arm_holds(bool due)
{
	struct fsrace_shared *shared = fsrace_shared;
	const struct fsrace_stream *stream = &shared->stream;

	for (int i = 0; i < FSRACE_MAX_HOLDS; i++) {
		const struct fsrace_hold *hold[] = { &shared->holds[i], &stream->holds[i] };
		u32 pc = stream->holds[i].pc;
		u32 visits[] = { fsrace_countdown(pc), stream->holds[i].skip_high << 16 | stream->countdown[i] };

		OPTIMIZER_HIDE_VAR(due);
		shared->holds[i] = *hold[due];
		fsrace_set_countdown(pc, visits[due]);
	}
}

/* The stop comes some instructions after it is asked for, and the host clears pause_at once it has. */
static noinline void fsrace_wait_for_debugger(void)
{
	WRITE_ONCE(fsrace_paused, true);
	fsrace_pause();
	while (READ_ONCE(fsrace_shared->pause_at))
		;
	WRITE_ONCE(fsrace_paused, false);
}

/* Returns whether there is room for the slot. */
bool fsrace_reach_stop(u32 slot)
{
	if (slot == fsrace_shared->pause_at - 1)
		fsrace_wait_for_debugger();
	if (!fsrace_shared->stream.on)
		return slot < FSRACE_MAX_RECORDS;
	/* A program ends as its next call returns. A workload is all one call. */
	if (slot >= enough_records)
		fsrace_finish_soon();
	if (slot % FSRACE_WINDOW == 0) {
		arm_holds(slot / FSRACE_WINDOW == fsrace_shared->stream.window);
		run_until(slot + FSRACE_WINDOW);
	}
	return true;
}

/* Returns the record in a slot, unless there was no room for it or the host may have read it. */
struct fsrace_record *fsrace_amendable(u32 slot)
{
	struct fsrace_shared *shared = fsrace_shared;

	if (shared->stream.on ? shared->nr_records - slot >= FSRACE_LAG / 2 : slot >= FSRACE_MAX_RECORDS)
		return NULL;
	return &shared->records[slot % FSRACE_MAX_RECORDS];
}
