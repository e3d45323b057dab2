// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.9 a disk is allocated with its limits. */
#include <linux/blk-mq.h>

static inline void probe(struct blk_mq_tag_set *set, struct queue_limits *lim)
{
	blk_mq_alloc_disk(set, lim, NULL);
}
