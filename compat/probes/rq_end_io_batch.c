// SPDX-License-Identifier: GPL-2.0-or-later
/* Older kernels do not give a request's end_io() the batch. */
#include <linux/blk-mq.h>

static inline void probe(struct request *rq)
{
	rq->end_io(rq, BLK_STS_OK, NULL);
}
