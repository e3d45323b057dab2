// SPDX-License-Identifier: GPL-2.0-or-later
/* Until Linux 6.14 a tag set has to ask for its requests to be merged. */
#include <linux/blk-mq.h>

static inline void probe(struct blk_mq_tag_set *set)
{
	set->flags = BLK_MQ_F_SHOULD_MERGE;
}
