// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.14 one call freezes a queue and changes its limits. */
#include <linux/blkdev.h>

static inline void probe(struct request_queue *q, struct queue_limits *lim)
{
	queue_limits_commit_update_frozen(q, lim);
}
