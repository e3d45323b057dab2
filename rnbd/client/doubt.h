/* SPDX-License-Identifier: GPL-2.0-or-later */
#ifndef RNBD_CLT_DOUBT_H
#define RNBD_CLT_DOUBT_H

#include <linux/compiler.h>
#include <linux/types.h>

#define RNBD_CLT_DOUBTS_MAX	128

/* The sectors from @start up to, but without, @end. */
struct rnbd_clt_range {
	sector_t start;
	sector_t end;
};

/**
 * struct rnbd_clt_doubts - the parts of a disk that are in doubt
 * @count: elements of @ranges in use; it may be read without the owner's lock
 * @ranges: in no order
 */
struct rnbd_clt_doubts {
	unsigned int count;
	struct rnbd_clt_range ranges[RNBD_CLT_DOUBTS_MAX];
};

void rnbd_clt_doubts_add(struct rnbd_clt_doubts *doubts, sector_t start, sector_t end);
bool rnbd_clt_doubts_overlap(const struct rnbd_clt_doubts *doubts, sector_t start, sector_t end);

static inline bool rnbd_clt_doubts_empty(const struct rnbd_clt_doubts *doubts)
{
	return !READ_ONCE(doubts->count);
}

static inline void rnbd_clt_doubts_clear(struct rnbd_clt_doubts *doubts)
{
	WRITE_ONCE(doubts->count, 0);
}

#endif /* RNBD_CLT_DOUBT_H */
