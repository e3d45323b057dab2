// SPDX-License-Identifier: GPL-2.0-or-later
/*
 * The ranges of a disk that are in doubt.
 *
 * A write is in doubt if it has completed while the server may still be running a
 * copy of it. A later write to the same sectors has to wait, or that copy could
 * land on top of it (guarantee 4). Ranges are added in completions, so the table
 * has a fixed size and never allocates.
 */
#include <kunit/visibility.h>
#include <linux/export.h>
#include <linux/minmax.h>

#include "doubt.h"

/* Returns the number of sectors between two ranges, or 0 if they touch or overlap. */
static sector_t rnbd_clt_gap(const struct rnbd_clt_range *a, const struct rnbd_clt_range *b)
{
	sector_t start = max(a->start, b->start), end = min(a->end, b->end);

	return start > end ? start - end : 0;
}

/* A full table widens its nearest range, which at worst delays a write needlessly. */
void rnbd_clt_doubts_add(struct rnbd_clt_doubts *doubts, sector_t start, sector_t end)
{
	const struct rnbd_clt_range new = { start, end };
	struct rnbd_clt_range *range, *nearest = NULL;

	for (range = doubts->ranges; range < doubts->ranges + doubts->count; range++)
		if (!nearest || rnbd_clt_gap(range, &new) < rnbd_clt_gap(nearest, &new))
			nearest = range;

	if (nearest && (!rnbd_clt_gap(nearest, &new) || doubts->count == RNBD_CLT_DOUBTS_MAX)) {
		nearest->start = min(nearest->start, start);
		nearest->end = max(nearest->end, end);
	} else {
		doubts->ranges[doubts->count] = new;
		WRITE_ONCE(doubts->count, doubts->count + 1);
	}
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_clt_doubts_add);

bool rnbd_clt_doubts_overlap(const struct rnbd_clt_doubts *doubts, sector_t start, sector_t end)
{
	const struct rnbd_clt_range *range;

	for (range = doubts->ranges; range < doubts->ranges + doubts->count; range++)
		if (start < range->end && range->start < end)
			return true;
	return false;
}
EXPORT_SYMBOL_IF_KUNIT(rnbd_clt_doubts_overlap);
