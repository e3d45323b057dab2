// SPDX-License-Identifier: GPL-2.0-or-later
/* Older kernels give init_request() the NUMA node as unsigned. */
#include <linux/blk-mq.h>

static inline void probe(struct blk_mq_ops *ops,
			 int (*fn)(struct blk_mq_tag_set *, struct request *, unsigned int, int))
{
	ops->init_request = fn;
}
