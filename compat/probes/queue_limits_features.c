// SPDX-License-Identifier: GPL-2.0-or-later
/* Linux 6.11 moved the write cache and like flags into the limits. */
#include <linux/blkdev.h>

static inline void probe(struct queue_limits *lim)
{
	lim->features = BLK_FEAT_WRITE_CACHE;
}
