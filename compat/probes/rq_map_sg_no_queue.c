// SPDX-License-Identifier: GPL-2.0-or-later
/* Since Linux 6.15 blk_rq_map_sg() takes no queue. */
#include <linux/blk-mq.h>

static inline void probe(struct request *rq, struct scatterlist *sg)
{
	blk_rq_map_sg(rq, sg);
}
