// SPDX-License-Identifier: GPL-2.0
/* Allocations, so that the host can tell an object from the last one at its address. */

#include <linux/mm.h>

#include "runtime.h"

void fsrace_alloc(const void *object, size_t size, unsigned long ip)
{
	if (object)
		fsrace_record(FSRACE_ALLOC, 0, object, size, ip);
}

void fsrace_free(const void *object, size_t size, unsigned long ip)
{
	fsrace_record(FSRACE_FREE, 0, object, size, ip);
}

/* A page has a new owner, and so has the struct page that describes it. */
void fsrace_alloc_pages(struct page *page, unsigned int order)
{
	fsrace_alloc(page_address(page), PAGE_SIZE << order, _RET_IP_);
	fsrace_alloc(page, sizeof(*page) << order, _RET_IP_);
}

void fsrace_free_pages(struct page *page, unsigned int order)
{
	fsrace_free(page_address(page), PAGE_SIZE << order, _RET_IP_);
}
