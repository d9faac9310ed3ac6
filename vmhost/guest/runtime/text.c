// SPDX-License-Identifier: GPL-2.0
/*
 * How much is traced, and which copy of the kernel's text runs meanwhile. Even a hook that returns at once
 * costs QEMU two lookups of translated code. So the host lays out a plain copy, which has no-ops in place
 * of the calls of the scope's hooks. QEMU knows code by its physical address, and keeps both translated.
 */

#include <linux/io.h>
#include <linux/pgtable.h>
#include <asm/sections.h>
#include <asm/tlbflush.h>

#include "runtime.h"

static bool is_plain;

/* A patch of the text at run time would miss the copy, and jump labels are all that makes one. */
static bool has_plain_text(void)
{
	return fsrace_shared->plain_text_end && !IS_ENABLED(CONFIG_JUMP_LABEL);
}

/* Every instruction has one address in both copies, so any context may be anywhere meanwhile. */
static void map_text(bool plain)
{
	unsigned long end = min((unsigned long)_etext, __START_KERNEL_map + (unsigned long)fsrace_shared->plain_text_end);
	phys_addr_t copy = fsrace_shared_start + FSRACE_TEXT_OFFSET;
	unsigned int level;

	if (plain == is_plain || !has_plain_text())
		return;
	for (unsigned long at = (unsigned long)_stext; at < end; at += page_level_size(level)) {
		pte_t *entry = lookup_address(at, &level);

		set_pte(entry, __pte(pte_val(*entry) + (plain ? copy : -copy)));
	}
	flush_tlb_all();
	is_plain = plain;
}

/* Task context only. */
void fsrace_trace(enum fsrace_detail detail)
{
	fsrace_mute();
	if (detail == FSRACE_EVERYTHING)
		map_text(false);
	smp_store_release(&fsrace_tracing, detail);
	map_text(detail != FSRACE_EVERYTHING);
	fsrace_unmute();
}
